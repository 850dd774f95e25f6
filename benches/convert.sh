#!/usr/bin/env bash
# Times parcels.shp to each format and back, beside ogr2ogr, and checks both counts. Needs hyperfine and gdal-bin.
# Usage: scripts/with-postgis.sh benches/convert.sh FOLDER [RUNS], where FOLDER has parcels.shp.
set -euo pipefail
parcels=${1:?give a folder with parcels.shp}/parcels.shp
runs=${2:-3}
tilework=target/release/tilework
pg=${YARDSTICK_PG:?run this through scripts/with-postgis.sh}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

count() { ogrinfo -so -al "$1" | sed -n 's/^Feature Count: //p'; }
expected=$(count "$parcels")

# Takes a label, the command that clears the way for each tool, and each tool's command.
race() {
    hyperfine --runs "$runs" --style none --export-csv "$work/times.csv" \
        --prepare "$2" --prepare "$3" -n ours "$4" -n theirs "$5" >/dev/null 2>"$work/log" || { cat "$work/log"; exit 1; }
    awk -F, -v label="$1" 'NR > 1 { median[$1] = $4 }
        END { printf "%-18s tilework %5.2f s   ogr2ogr %5.2f s   %4.1fx\n", label, median["ours"], median["theirs"], median["theirs"] / median["ours"] }' \
        "$work/times.csv"
}
fresh() { echo "rm -rf $work/$1 && mkdir $work/$1"; }

# Takes a label, and what each tool reads.
back() {
    race "$1 to shp" "$(fresh c)" "$(fresh d)" "$tilework convert $2 $work/c/p.shp" "ogr2ogr $work/d/p.shp $3"
    [ "$(count "$work/c/p.shp") $(count "$work/d/p.shp")" = "$expected $expected" ] || { echo "the counts differ"; exit 1; }
}

for format in shp gpkg csv tab; do
    case $format in
        csv) to="-lco GEOMETRY=AS_WKT" from="-oo KEEP_GEOM_COLUMNS=NO" ;;
        tab) to="-unsetFieldWidth" from="" ;;
        *) to="" from="" ;;
    esac
    race "shp to $format" "$(fresh a)" "$(fresh b)" "$tilework convert $parcels $work/a/p.$format" "ogr2ogr $to $work/b/p.$format $parcels"
    [ $format = shp ] || back $format "$work/a/p.$format" "$work/b/p.$format $from"
done

race "shp to postgis" "psql '$pg' -c 'drop table if exists ours; checkpoint'" "psql '$pg' -c 'drop table if exists theirs; checkpoint'" \
    "$tilework convert $parcels '$pg#ours'" \
    "ogr2ogr --config PG_USE_COPY YES -nln theirs -nlt PROMOTE_TO_MULTI -lco PRECISION=NO 'PG:$pg' $parcels"
back postgis "'$pg#ours'" "'PG:$pg' theirs"
