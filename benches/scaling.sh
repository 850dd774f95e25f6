#!/usr/bin/env bash
# Times an overlay on one core and on two, and a job of about 100 features. Needs hyperfine and taskset.
# Usage: benches/scaling.sh FOLDER, where FOLDER has addresses.shp and parcels.shp.
set -euo pipefail
town=${1:?give a folder with addresses.shp and parcels.shp}
tilework=target/release/tilework
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

overlay="$tilework overlay '$town/addresses.shp' '$town/parcels.shp' $work/out/large.shp"
hyperfine -N --warmup 2 --runs 30 --export-csv "$work/times.csv" --prepare "rm -rf $work/out" \
    -n "two workers" "taskset -c 0,1 $overlay --workers 2" -n "one core" "taskset -c 0 $overlay"
awk -F, 'NR > 1 { median[NR] = $4 }
    END { printf "Medians: %.3f s and %.3f s, %.2f times\n\n", median[2], median[3], median[3] / median[2] }' "$work/times.csv"

$tilework convert data/addresses.shp "$work/hundred.shp" --where 'ADDR_ID <= 100' --quiet
hyperfine -N --warmup 2 --prepare "rm -rf $work/out" \
    -n "100 features" "$tilework overlay $work/hundred.shp data/zones.tab $work/out/small.shp"
