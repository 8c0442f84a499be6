# Sourced by every stand-in.
set -u
fault=${STANDIN_FAULT:-}
{ printf '%s' "${0##*/}"; printf '\t%s' "$@"; echo; } >> "${STANDIN_LOG:-/dev/null}"

# launch KERNEL NANOSECONDS [WORKGROUPS]
launch() { printf '%s\t%s\t%s\n' "$1" "$2" $((${3:-16} * 256)) >> "${STANDIN_KERNELS:-/dev/null}"; }

# The address of HIP's device n.
pci_address() { printf '0000:%02x:00.0' $((0xa5 + $1 * 16)); }

# Starts a new list of launches.
watch_kernels() {
    STANDIN_KERNELS=$(mktemp)
    export STANDIN_KERNELS
    trap 'rm -f "$STANDIN_KERNELS"' EXIT
}

# Three hits for each miss; any other counter reads 1000, unless $STANDIN_F16_OPERATIONS gives that one.
reading='function reading(name) { return name ~ /MOPS_F16/ ? '${STANDIN_F16_OPERATIONS:-1000}' : name ~ /C_HIT_sum/ ? 3000 : name ~ /LDS_BANK_CONFLICT/ ? 200 : name ~ /_32B_|BUBBLE/ ? 0 : 1000 }'

# wide_table HEADER COUNTERS: a row for each launch.
wide_table() {
    awk -F'\t' -v header="$1" -v counters="$2" "$reading"'
        BEGIN { n = split(counters, names, " "); printf "%s", header; for (i = 1; i <= n; i++) printf ",%s", names[i]; print "" }
        { printf "%d,\"%s.kd\",2,%d,256,8192,0,96,32,48,%d,%d", NR - 1, $1, $3, 1e9, 1e9 + $2
          for (i = 1; i <= n; i++) printf ",%d", reading(names[i]); print "" }' "$STANDIN_KERNELS"
}

# long_table COUNTERS: a row for each launch and counter, newest first, honouring the SDK's two filters.
long_table() {
    echo 'Dispatch_Id,Process_Id,Grid_Size,Kernel_Name,Workgroup_Size,LDS_Block_Size,Scratch_Size,VGPR_Count,Accum_VGPR_Count,SGPR_Count,Counter_Name,Counter_Value,Start_Timestamp,End_Timestamp'
    awk -F'\t' -v counters="$1" -v only="${ROCPROF_KERNEL_FILTER_INCLUDE_REGEX:-.}" -v range="${ROCPROF_KERNEL_FILTER_RANGE:-[1-9999]}" "$reading"'
        BEGIN { n = split(counters, names, " "); gsub(/[][]/, "", range); if (split(range, ends, "-") == 1) ends[2] = ends[1] }
        $1 ~ only && ++seen[$1] >= ends[1] && seen[$1] <= ends[2] { for (i = 1; i <= n; i++)
            printf "%d,7,%d,\"%s\",256,8192,0,96,32,48,\"%s\",%e,900719925474%07d,900719925474%07d\n", NR, $3, $1, names[i], reading(names[i]), 1, 1 + $2 }' "$STANDIN_KERNELS" | tac
}

kernel_trace() {
    echo 'Kind,Dispatch_Id,Kernel_Name,Start_Timestamp,End_Timestamp,LDS_Block_Size,VGPR_Count,Workgroup_Size_X,Workgroup_Size_Y,Workgroup_Size_Z,Grid_Size_X,Grid_Size_Y,Grid_Size_Z'
    awk -F'\t' '{ printf "KERNEL_DISPATCH,%d,\"%s\",1,%d,8192,96,256,1,1,%d,4,1\n", NR, $1, 1 + $2, $3 / 4 }' "$STANDIN_KERNELS"
}
