//! Lists of shapes as people publish them.

use super::*;

#[test]
fn results_and_labels_are_named_and_passed_over() {
    let listed = listing_of(
        "tuned.csv",
        "units,B,M,N,K,bias,dtype,outdtype,scale_out,bpreshuffle,libtype,solidx,splitK,us,kernelName,tflops,Model,notes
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
        "`units`, `scale_out`, `bpreshuffle`, `libtype`",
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
fn a_bias_as_long_as_n_shows_that_a_list_is_row_major() {
    let listed = listing_of("s.csv", "M,N,K,bias\n100,32,8,\n100,16,8,16\n");
    assert_eq!(
        brief(&listed),
        [
            "32x100x8x1 float>float NN",
            "16x100x8x1 float>float NN bias=float"
        ]
    );
    refused(
        "s.csv",
        "M,N,K,bias\n100,16,8,17\n",
        "`bias` cannot be `17`",
    );
    refused(
        "s.csv",
        "M,N,K,bias\n100,16,8,16\n100,16,8,100\n",
        "s.csv:3: a bias of 100 values",
    );
}

#[test]
fn a_plain_list_is_the_product_alone_and_says_what_was_assumed() {
    for (name, text) in [
        ("s.csv", "M,N,K\n48,384,256\n"),
        ("s.csv", "```csv\nM,N,K\n48,384,256\n```\n"),
        ("s.yaml", "- {M: 48, N: 384, K: 256}\n"),
        ("s.json", r#"[{"m": 48, "n": 384, "k": 256}]"#),
    ] {
        let listed = listing_of(name, text);
        assert_eq!(brief(&listed), ["48x384x256x1 float>float NN"]);
        let problem = &listed["items"][0]["problem"];
        assert_eq!([&problem["alpha"], &problem["beta"]], [1.0, 0.0]);
        contains(
            &notes(&listed),
            "assumed layout=column trans_A=N trans_B=N alpha=1 beta=0 type=float; --set",
        );
    }
}

#[test]
fn set_gives_a_field_only_where_the_file_does_not() {
    let sandbox = Sandbox::new();
    sandbox.write("s.csv", "M,N,K,dtype\n48,384,256,\n48,384,256,half\n");
    sandbox.write(
        "s.yaml",
        "problems: [{M: 48, N: 384, K: 256}, {M: 48, N: 384, K: 256, type: half}]",
    );
    let set = "--set layout=row --set type=bf16 --set trans_B=T";
    for file in ["s.csv", "s.yaml"] {
        let listed = listing(&sandbox, &format!("{file} {set}"));
        assert_eq!(
            brief(&listed),
            ["384x48x256x1 bf16>bf16 TN", "384x48x256x1 half>half TN"]
        );
        assert!(!notes(&listed).contains("layout"));
    }
    sandbox.write(
        "calls.log",
        "rocblas-bench -f gemm -r f32_r -m 8 -n 16 -k 32\n",
    );
    let logged = listing(&sandbox, &format!("calls.log {set} --set bias=true"));
    assert_eq!(brief(&logged), ["8x16x32x1 float>float NN bias=float x1"]);
    for (setting, words) in [
        ("tpye=half", "did you mean `type`"),
        ("type=hlaf", "`half`"),
        ("type", "FIELD=VALUE"),
    ] {
        sandbox
            .run(&format!("ls --suite s.csv --set {setting}"))
            .exits(2)
            .says(words);
    }
}

#[test]
fn each_tools_list_is_read_by_its_conventions() {
    let tuned = "gfx,cu_num,M,N,K,libtype,us,kernelName\ngfx942,304,48,384,256,ck,4.1,";
    let block_fp8 = "384x48x256x1 fp8>bf16 TN scale_A=128x128 scale_B=1x128";
    let cutlass =
        "Provider,OperationKind,m,n,k,A,B,C,D,alpha,beta,batch_count,op_class,accum,cta_m\n";
    let kernel = |tile| {
        format!(
            "CUTLASS,gemm,384,48,256,bf16:row,bf16:column,bf16:column,bf16:column,1,0,1,tensorop,f32,{tile}\n"
        )
    };
    let lists = [
        ("a8w8_blockscale_tuned_gemm.csv", format!("{tuned}triton"), block_fp8),
        ("renamed.csv", format!("{tuned}a8w8_blockscale_16x64x256"), block_fp8),
        ("a4w4_blockscale_untuned_gemm.csv", "M,N,K\n48, 384, 256".into(), "384x48x256x1 fp4>bf16 TN scale_A=1x32 scale_B=1x32"),
        ("bf16_untuned_batched_gemm.csv", "B,M,N,K\n16, 48, 384, 256".into(), "384x48x256x16 bf16>bf16 TN"),
        ("s.csv", "M,N,K,q_dtype_w\n48,384,256,torch.float8_e4m3fn".into(), "384x48x256x1 fp8>bf16 TN scale_A=row scale_B=row"),
        (
            "s.csv",
            "M,N,K,bias,dtype,outdtype,scaleAB,bpreshuffle\n48,384,256,True,torch.bfloat16,torch.float32,False,True".into(),
            "384x48x256x1 bf16>float TN bias=float",
        ),
        ("amd.csv", "M,K,N,Bias\n48,256,384,384".into(), "384x48x256x1 half>half NN bias=half"),
        ("s.csv", format!("{cutlass}{}{}", kernel(64), kernel(128)), "384x48x256x1 bf16>bf16 TN"),
        ("s.csv", format!("{cutlass}CUTLASS,gemm,384,48,256,s8:row,s8:column,s32:row,s32:row,1,0,2,tensorop,s32,64"), "48x384x256x2 int8>int32 TN"),
        ("s.csv", "op_kind,m,n,k,lhs,rhs,result\nmatmul,384,48,256,f16t,f16t,f16t".into(), "48x384x256x1 half>half NN"),
        (
            "s.csv",
            "name,PARAM: B,param: M,param: N,param: K,param: bias,param: stride_A,param: stride_B,param: dtype_A_B,name_count
aten::mm,1,48,384,256,False,\"(320, 1)\",\"(1, 256)\",\"('c10::BFloat16', 'c10::BFloat16')\",6"
                .into(),
            "384x48x256x1 bf16>bf16 TN ldb=320 x6",
        ),
        ("s.yaml", "- {'M': 384, 'N': 48, 'K': 256, 'rowMajorA': 'T', 'rowMajorB': 'N', GROUP_SIZE_M: 4}".into(), "384x48x256x1 half>half TN"),
    ];
    for (name, text, expected) in lists {
        let listed = listing_of(name, &text);
        assert_eq!(brief(&listed), [expected], "{text}");
        let problem = &listed["items"][0]["problem"];
        assert_eq!([&problem["alpha"], &problem["beta"]], [1.0, 0.0]);
        contains(&notes(&listed), "read as ");
    }
}

#[test]
fn a_row_of_aiters_experts_is_two_grouped_products() {
    let listed = listing_of(
        "tuned_fmoe.csv",
        "token,model_dim,inter_dim,expert,topk,dtype,q_dtype_a,q_dtype_w,q_type,use_g1u1
16,7168,256,256,8,torch.bfloat16,torch.bfloat16,torch.float4_e2m1fn_x2,QuantType.per_1x32,1",
    );
    let form = "fp4>bf16 TN groups=N/256 routing=skewed scale_A=1x32";
    assert_eq!(
        brief(&listed),
        [
            format!("512x128x7168x1 {form}"),
            format!("7168x128x256x1 {form}")
        ]
    );
}

#[test]
fn published_lists_are_read_row_for_row() {
    let Some(dir) = recorded("public/shape-lists") else {
        return;
    };
    for (file, rows, first) in [
        (
            "aiter_a8w8_tuned_gemm.csv",
            579,
            "1280x1x8192x1 int8>bf16 TN scale_A=row scale_B=row",
        ),
        (
            "aiter_bf16_untuned_batched_gemm.csv",
            26,
            "1280x1x8192x16 bf16>bf16 TN",
        ),
        (
            "tritonbench_amd.csv",
            58,
            "2048x152710x512x1 half>half NN bias=half",
        ),
    ] {
        let found = brief(&listing(&Sandbox::new(), &quoted(&dir.join(file))));
        assert_eq!((found.len(), &*found[0]), (rows, first));
    }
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
            "M,N,K,weight_type\n1,2,3,torch.int8",
            "may change the problem",
        ),
        ("M,N,K,B,batch\n1,2,3,4,5", "two columns"),
        (
            "M,N,K,notes\n64,64,64,\"big one\n65,64,64,x\n66,64,64,y\n",
            "s.csv:2: a quote",
        ),
        ("48, 320, 640\n", "header"),
        ("M,N,K\n1,2,3\n#REF!,2,3", "s.csv:3: `M` cannot be `#REF!`"),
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
