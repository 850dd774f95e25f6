//! Every awkward file in `../shared/data/formats` gives the features, values and geometry that GDAL gets.
//!
//! What the program read is seen in GeoParquet, which changes nothing.

use std::path::Path;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};
use arrow_cast::display::array_value_to_string;
use arrow_schema::DataType;
use gdal::vector::{Feature, FieldValue, Geometry, LayerAccess};

use crate::support::*;

/// A part of `path#layer`, and why the two differ there.
const EXCEPTIONS: &[(&str, &str)] = &[
    (
        "csv_with_utf8_bom.csv",
        "rows have more values than the header: GDAL drops the extra ones, and we reject the row",
    ),
    ("double_quotes_in_middle_of_field", "a quote inside a value is text; GDAL 3.6 lets it swallow the next values"),
    ("header_with_line_break.csv", "GDAL turns the line break in a name into a space"),
    ("more_than_100_geom_fields.csv", "its one row is empty, and empty rows are not features"),
    ("single_column.csv", "GDAL does not open a CSV of one column"),
    ("testnull.csv", "\"foo\" in a declared number column makes the column text; GDAL makes the value null"),
    ("testquoteheader2.csv", "its first row is numbers: we take it as the header, and GDAL as data"),
    ("objectid64/3features.gdb", "GDAL 3.6 reads no features from it and says nothing; we stop"),
    ("testopenfilegdb.zip", "GDAL does not open a geodatabase whose files are at the top of an archive; we do"),
    ("unbalanced_double_quotes.csv", "an error; GDAL ends the file there"),
    ("arcgis_pro_32_types.gdb", "GDAL 3.6 reports an error and goes on without the new field types; we stop"),
    ("#no_field", "it has no attributes and no geometry, so Parquet cannot show it"),
    ("#multipatch", "surface meshes are read as multipolygons"),
    ("shapefile-rs/multipatch.shp", "surface meshes are read as multipolygons"),
    ("tab_with_dbf_with_delete_column.tab", "GDAL 3.6 reports an error and gives no features; we stop"),
    ("gjmultipoly.shp", "a hole is wound like a shell: we nest by containment, GDAL by winding"),
    ("multipolygon_as_invalid_polygon.shp", "a shell is wound like a hole"),
    ("testpoly.shp", "a hole and its shell are both wound wrongly"),
    ("mixed_shape_type_non_conformant.shp", "shapes of another type than the file's are rejected"),
    ("pointzm_with_one_valid_m.shp", "GDAL drops all measures when the first shape has none"),
    ("arcmap/point_m.shp", "GDAL drops all measures when the first shape has none"),
    ("arcmap/point_zm.shp", "GDAL drops all measures when the first shape has none"),
    ("arcmap/fields_utf8.shp", "GDAL strips spaces from the front of text"),
    ("arcmap/pt_date.shp", "GDAL strips spaces from the front of text"),
    ("arcmap/pt_utf8.shp", "GDAL strips spaces from the front of text"),
    ("pyshp/latin1.shp", "it names no encoding: we guess it, and GDAL passes the bytes on"),
];

/// Where GDAL must be told the folder in an archive.
const INSIDE_ZIPS: &[(&str, &str)] = &[("weird_winding_order_fgdb.zip", "roads_clip Drawing.gdb"), ("REL.zip", "REL")];

/// The format cannot always tell one part from a multi-part of one, and drivers differ.
fn comparable(geometry: Geometry) -> Option<String> {
    // SAFETY: each call takes a live geometry, and each copy that it makes is owned by the next.
    unsafe {
        let linear = gdal_sys::OGR_G_GetLinearGeometry(geometry.c_geometry(), 0.0, std::ptr::null_mut());
        let multi = match gdal_sys::OGR_GT_Flatten(gdal_sys::OGR_G_GetGeometryType(linear)) {
            1 => gdal_sys::OGR_G_ForceToMultiPoint(linear),
            2 => gdal_sys::OGR_G_ForceToMultiLineString(linear),
            3 | 15..=17 => gdal_sys::OGR_G_ForceToMultiPolygon(linear),
            _ => linear,
        };
        let wkt = (gdal_sys::OGR_G_IsEmpty(multi) == 0).then(|| iso_wkt(multi));
        gdal_sys::OGR_G_DestroyGeometry(multi);
        // GDAL passes on a Shapefile's marks for a missing measure.
        wkt.map(|wkt| wkt.replace("-1.79769313486232E+308", "nan").replace("-1E+39", "nan"))
    }
}

fn same_value(feature: &Feature, at: usize, ours: &ArrayRef, row: usize) -> Result<(), String> {
    let theirs = feature.field_as_string(at).unwrap().filter(|text| !text.is_empty());
    let text = ours.is_valid(row).then(|| array_value_to_string(ours, row).unwrap()).filter(|text| !text.is_empty());
    let digits = |text: &str| text.replace(|it: char| !it.is_ascii_digit(), "").trim_end_matches('0').to_owned();
    let is_same = match (&text, &theirs, feature.field(at).unwrap_or(None), ours.data_type()) {
        (None, None, ..) => true,
        (None, ..) | (_, None, ..) => false,
        (Some(text), _, Some(FieldValue::RealValue(real)), DataType::Float32) => text.parse() == Ok(real as f32),
        (Some(text), _, Some(FieldValue::RealValue(real)), _) => {
            text.parse::<f64>().is_ok_and(|it| it.total_cmp(&real).is_eq())
        }
        (Some(text), _, Some(FieldValue::DateTimeValue(moment)), DataType::Timestamp(_, Some(_))) => {
            digits(text).starts_with(&digits(&moment.naive_utc().to_string()))
        }
        (Some(text), Some(theirs), _, DataType::Boolean) => {
            [(*text == "true").to_string(), u8::from(*text == "true").to_string()].contains(&theirs.to_lowercase())
        }
        (Some(text), Some(theirs), _, DataType::Binary) => text.eq_ignore_ascii_case(theirs),
        (Some(text), Some(theirs), _, DataType::List(_)) => digits(text) == digits(theirs.split_once(':').unwrap().1),
        (Some(text), Some(theirs), _, moment) if moment.is_temporal() => digits(text) == digits(theirs),
        (Some(text), Some(theirs), _, number) if number.is_numeric() => {
            text.parse::<f64>().ok() == theirs.trim().parse().ok()
        }
        (Some(text), Some(theirs), ..) => text == theirs,
    };
    if is_same { Ok(()) } else { Err(format!("{text:?}, not {theirs:?}")) }
}

fn compare(sandbox: &Sandbox, path: &str, layer: &str) -> Result<(), String> {
    let file = shared(&format!("formats/{path}"));
    // GDAL writes a missing .shx, so it gets a copy.
    let copy = sandbox.path(&format!("formats/{path}"));
    let name = if path.ends_with(".zip") { format!("/vsizip/{}", copy.display()).into() } else { copy };
    let lacks_index = path.ends_with(".shp") && !name.with_extension("shx").exists();
    gdal::config::set_thread_local_config_option("SHAPE_RESTORE_SHX", if lacks_index { "YES" } else { "NO" }).unwrap();
    let inner = |it: &str| format!("{}/{it}", name.display()).into();
    let name: std::path::PathBuf =
        INSIDE_ZIPS.iter().find(|(zip, _)| path.ends_with(zip)).map_or(name.clone(), |(_, it)| inner(it));
    let vector = gdal::DatasetOptions { open_flags: gdal::GdalOpenFlags::GDAL_OF_VECTOR, ..Default::default() };
    let Ok(dataset) = gdal::Dataset::open_ex(&name, vector) else {
        let (status, said) = sandbox.try_run(&format!("info \"{file}\""));
        return if status == 1 && !said.contains("internal error") {
            Ok(())
        } else {
            Err(format!("GDAL cannot open it: {said}"))
        };
    };
    let layers: Vec<String> =
        if layer.is_empty() { dataset.layers().map(|it| it.name()).collect() } else { vec![layer.into()] };
    for layer in layers {
        let choice = if dataset.layer_count() > 1 { format!("#{layer}") } else { String::new() };
        let (status, said) = sandbox.try_run(&format!("convert \"{file}{choice}\" out.parquet --overwrite"));
        if status != 0 {
            return Err(said);
        }
        compare_layer(dataset.layer_by_name(&layer).unwrap(), &sandbox.path("out.parquet"))?;
    }
    Ok(())
}

fn compare_layer(mut layer: gdal::vector::Layer, parquet: &Path) -> Result<(), String> {
    let (ours, names) = (read_parquet(parquet), layer.defn().fields().map(|field| field.name()).collect::<Vec<_>>());
    let mut rows = 0;
    for (row, feature) in layer.features().enumerate().inspect(|_| rows += 1).filter(|(row, _)| *row < ours.num_rows())
    {
        let wkb = ours
            .column_by_name("geometry")
            .and_then(|column| column.as_binary_opt::<i32>())
            .filter(|it| it.is_valid(row));
        let (geometry, expected) = (
            wkb.and_then(|it| comparable(Geometry::from_wkb(it.value(row)).unwrap())),
            geometry_of(&feature).and_then(comparable),
        );
        if geometry != expected {
            return Err(format!("row {row}: {:.300}, not {:.300}", format!("{geometry:?}"), format!("{expected:?}")));
        }
        for (at, name) in names.iter().enumerate() {
            match ours.column_by_name(name) {
                // GDAL keeps the text of a CSV's geometry as well.
                None if name.to_uppercase().contains("WKT") => {}
                None => return Err(format!("no field {name}")),
                Some(column) => {
                    same_value(&feature, at, column, row).map_err(|why| format!("row {row}, {name}: {why}"))?
                }
            }
        }
    }
    if rows == ours.num_rows() { Ok(()) } else { Err(format!("{} features, not {rows}", ours.num_rows())) }
}

#[test]
#[ignore = "needs ../shared/data"]
fn every_dataset_reads_as_in_gdal() {
    let (sandbox, inventory) = (Sandbox::new(), std::fs::read_to_string(shared("formats/INVENTORY.tsv")).unwrap());
    std::process::Command::new("cp")
        .args(["-r", "--no-preserve=mode", &shared("formats")])
        .arg(sandbox.path(""))
        .status()
        .unwrap();
    let (mut surprises, mut used) = (Vec::new(), Vec::new());
    for line in inventory.lines().skip(1) {
        let [path, layer, ..] = line.split('\t').collect::<Vec<_>>()[..] else { panic!("{line}") };
        let name = format!("{path}#{layer}");
        match (compare(&sandbox, path, layer), EXCEPTIONS.iter().find(|(part, _)| name.contains(part))) {
            (Ok(()), _) => {}
            (Err(difference), Some((part, _))) if !difference.contains("internal error") => used.push(*part),
            (Err(difference), _) => surprises.push(format!("{name}: {}", difference.trim())),
        }
    }
    surprises.extend(
        EXCEPTIONS.iter().filter(|(part, _)| !used.contains(part)).map(|(part, _)| format!("{part} is no exception")),
    );
    assert!(inventory.lines().count() > 300 && surprises.is_empty(), "{}", surprises.join("\n"));
}
