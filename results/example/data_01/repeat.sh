#!/bin/sh
cd /tmp/work && env CUDA_VISIBLE_DEVICES=GPU-0fe8af30-6397-324d-5619-09fa146af7b1 /usr/local/bin/gemmprof gemm --backend=cuda --format=json --K=1024 --M=1024 --N=1024 --alpha=1 --batch=1 --beta=0 --seed=1265787390 --trans_A=N --trans_B=N --type_A=float --type_B=float --type_C=float --type_D=float --type_acc=float
