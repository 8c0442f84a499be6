//! Lists of shapes as people publish them.

use super::*;

#[test]
fn results_and_labels_are_named_and_passed_over() {
    let listed = listing_of(
        "tuned.csv",
        "cu_num,B,M,N,K,bias,dtype,outdtype,scaleAB,bpreshuffle,libtype,solidx,splitK,us,kernelName,tflops,Model,notes
304,4, 48, 320, 640,False,torch.bfloat16,torch.float32,False,False,asm,7,0,12.5,\"k<1, 2>\",3.1,llama,\"two\nlines\"
304,1,8,16,32,True,torch.float8_e4m3fnuz,torch.bfloat16,0,,ck,1,2,1.5,k,9,llama,",
    );
    assert_eq!(
        brief(&listed),
        [
            "48x320x640x4 bf16>float NN",
            "8x16x32x1 fp8_fnuz>bf16 NN bias=bf16"
        ]
    );
    contains(
        &notes(&listed),
        "`cu_num`, `scaleAB`, `bpreshuffle`, `libtype`",
    );
}

#[test]
fn other_titles_and_layouts_of_a_table_are_read() {
    let forms = [
        (
            "a.csv",
            "# M,N,K,layout,count\n# 1,2,3,NN,1\n8,16,32,TN,3\n",
        ),
        (
            "a.md",
            "| M (out) | N | K | transA | calls |\n|---|---|---|:-:|--|\n| 8 | 16 | 32 | T | 3 |\n",
        ),
        ("shapes", ",m,n,k,a_t,#topk,call_count\n0,8,16,32,true,2,3"),
    ];
    for (name, text) in forms {
        assert_eq!(
            brief(&listing_of(name, text)),
            ["8x16x32x1 float>float TN x3"],
            "{text}"
        );
    }
}

#[test]
fn a_bias_may_be_given_by_its_length() {
    let listed = listing_of("s.csv", "M,K,N,Bias\n100,8,16,16\n100,8,32,\n");
    assert_eq!(
        brief(&listed),
        [
            "100x16x8x1 float>float NN bias=float",
            "100x32x8x1 float>float NN"
        ]
    );
    refused(
        "s.csv",
        "M,K,N,Bias\n100,8,16,17\n",
        "`bias` cannot be `17`",
    );
}

#[test]
fn what_could_change_or_lose_a_problem_is_refused() {
    let cases = [
        ("M,N,K,bacth\n1,2,3,4", "did you mean `batch`"),
        ("M,N,K,G\n1,2,3,4", "unknown field `G`"),
        (
            "M,N,K,bpreshuffle\n1,2,3,False\n1,2,3,True",
            "s.csv:3: `bpreshuffle` is `True`",
        ),
        (
            "M,N,K,q_dtype_w\n1,2,3,torch.int8",
            "may change the problem",
        ),
        ("M,N,K,B,batch\n1,2,3,4,5", "two columns"),
        (
            "M,N,K,notes\n64,64,64,\"big one\n65,64,64,x\n66,64,64,y\n",
            "s.csv:2: a quote",
        ),
        ("48, 320, 640\n", "header"),
    ];
    for (text, words) in cases {
        refused("s.csv", text, words);
    }
}

#[test]
fn a_file_of_another_kind_is_called_what_it_is() {
    refused(
        "shapes.xlsx",
        b"PK\x03\x04\x14\0\x06",
        "save the sheet as CSV",
    );
    refused(
        "ncu.csv",
        "==PROF== Connected\n\"ID\",\"Kernel Name\"\n",
        "gemmprof analyze",
    );
    refused(
        "gemm.yaml",
        "include: rocblas_common.yaml\nTests:\n  - precision: *half_precision\n",
        "ROCBLAS_LAYER=2",
    );
    refused("train.log", "step 1: loss: 2.0: ok\n", "no GEMM");
    refused("empty.yaml", "\n", "empty");
}
