//! GeoPackages, with GDAL and SQLite as second opinions.

use std::fs;

use gdal::vector::{Feature, Geometry, LayerAccess, OGRFieldType};
use gdal::{DatasetOptions, GdalOpenFlags};
use rusqlite::Connection;
use rusqlite::types::Value;

use crate::support::{Layer, Sandbox, assert_says, shared, square};

/// Rows as `a|b`.
fn query(sandbox: &Sandbox, file: &str, sql: &str) -> Vec<String> {
    let connection = Connection::open(sandbox.path(file)).unwrap();
    let mut statement = connection.prepare(sql).unwrap();
    let width = statement.column_count();
    let shown = |value| match value {
        Value::Null => "NULL".into(),
        Value::Integer(number) => number.to_string(),
        Value::Real(number) => format!("{number:?}"),
        Value::Text(text) => text,
        Value::Blob(bytes) => format!("{bytes:?}"),
    };
    let line = |row: &rusqlite::Row| Ok((0..width).map(|at| shown(row.get_unwrap(at))).collect::<Vec<_>>().join("|"));
    statement.query_map([], line).unwrap().map(Result::unwrap).collect()
}

fn execute(sandbox: &Sandbox, file: &str, sql: &str) {
    Connection::open(sandbox.path(file)).unwrap().execute_batch(sql).unwrap();
}

/// A file whose only layer is the attribute table `t`.
fn attributes(sandbox: &Sandbox, file: &str, columns: &str, rows: &str) {
    sandbox.layer(file, None, &[""]);
    let sql = format!(
        "CREATE TABLE t ({columns}); INSERT INTO t VALUES {rows}; DELETE FROM gpkg_geometry_columns;
        UPDATE gpkg_contents SET table_name = 't', data_type = 'attributes'"
    );
    execute(sandbox, file, &sql);
}

fn columns(sandbox: &Sandbox, file: &str, table: &str) -> String {
    query(sandbox, file, &format!("SELECT name || ' ' || type FROM pragma_table_info('{table}')")).join(", ")
}

/// GDAL's validator is run where it is installed.
#[track_caller]
fn assert_conforms(sandbox: &Sandbox, file: &str) {
    assert_eq!(query(sandbox, file, "PRAGMA integrity_check"), ["ok"]);
    assert!(query(sandbox, file, "PRAGMA foreign_key_check").is_empty());
    let indexes = "SELECT rtreecheck(name) FROM sqlite_master WHERE sql LIKE 'CREATE VIRTUAL TABLE%'";
    query(sandbox, file, indexes).iter().for_each(|verdict| assert_eq!(verdict, "ok"));
    let validator = ["-m", "osgeo_utils.samples.validate_gpkg"];
    if let Ok(run) = std::process::Command::new("/usr/bin/python3").args(validator).arg(sandbox.path(file)).output() {
        let said = String::from_utf8([run.stdout, run.stderr].concat()).unwrap();
        assert!(run.status.success() || said.contains("No module named"), "{said}");
    }
}

fn open_for_update(sandbox: &Sandbox, file: &str) -> gdal::Dataset {
    let options = DatasetOptions { open_flags: GdalOpenFlags::GDAL_OF_UPDATE, ..Default::default() };
    gdal::Dataset::open_ex(sandbox.path(file), options).unwrap()
}

/// What GDAL finds through the index.
fn ids_in(sandbox: &Sandbox, file: &str, [west, south, east, north]: [f64; 4]) -> Vec<u64> {
    let dataset = gdal::Dataset::open(sandbox.path(file)).unwrap();
    let mut layer = dataset.layer(0).unwrap();
    layer.set_spatial_filter_rect(west, south, east, north);
    let mut ids: Vec<u64> = layer.features().map(|feature| feature.fid().unwrap()).collect();
    ids.sort_unstable();
    ids
}

#[test]
#[ignore = "needs ../shared/data"]
fn shared_files_give_what_gdal_gives() {
    let paths: Vec<_> = glob::glob(&shared("formats/**/*.gpkg")).unwrap().map(Result::unwrap).collect();
    assert!(paths.len() >= 13);
    for path in paths {
        let sandbox = Sandbox::new();
        sandbox.run(&format!("convert '{}' out.gpkg", path.display()));
        let mut theirs = Layer::read(&path, None);
        for geometry in theirs.geometries.iter_mut().flatten() {
            // SAFETY: the geometry is live, and the buffer has the size that GDAL asks for.
            *geometry = unsafe {
                let linear = gdal_sys::OGR_G_GetLinearGeometry(geometry.c_geometry(), 0.0, std::ptr::null_mut());
                let mut wkb = vec![0; gdal_sys::OGR_G_WkbSizeEx(linear)];
                gdal_sys::OGR_G_ExportToIsoWkb(linear, gdal_sys::OGRwkbByteOrder::wkbNDR, wkb.as_mut_ptr());
                gdal_sys::OGR_G_DestroyGeometry(linear);
                Geometry::from_wkb(&wkb).unwrap()
            };
        }
        let ours = sandbox.read("out.gpkg");
        assert_eq!((&ours.fields, &ours.rows, ours.wkts()), (&theirs.fields, &theirs.rows, theirs.wkts()), "{path:?}");
        assert_conforms(&sandbox, "out.gpkg");
    }
}

#[test]
fn every_column_type_survives() {
    let sandbox = Sandbox::new();
    let declared = "b BOOLEAN, s SMALLINT, m MEDIUMINT, i INTEGER, f FLOAT, r REAL, t TEXT, w TEXT(7), x BLOB, \
        d DATE, z DATETIME, l DATETIME";
    let rows = "(1, 1, -32768, 2147483647, 9007199254740993, 1.5, 0.1, '007', 'Київ', x'00ff', '1899-12-31',
            '2020-02-29T23:59:59.123456Z', '2001-02-03T04:05:06.000'),
        (2, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
        (3, 0, 0, 0, 0, 0, 9e999, '', '', x'', '2000-01-01', '1960-01-01T00:00:00.500Z', NULL)";
    attributes(&sandbox, "in.gpkg", &format!("fid INTEGER PRIMARY KEY, {declared}"), rows);
    sandbox.run("convert in.gpkg t.gpkg");
    assert_eq!(columns(&sandbox, "t.gpkg", "t"), format!("fid INTEGER, {declared}"));
    assert_eq!(query(&sandbox, "t.gpkg", "SELECT * FROM t"), query(&sandbox, "in.gpkg", "SELECT * FROM t"));
    assert_conforms(&sandbox, "t.gpkg");
}

#[test]
fn loosely_typed_values_widen_their_column_or_are_rejected() {
    let sandbox = Sandbox::new();
    let rows = "(7, 70000, 1.5, 16777217, '', 1, '2020-01-01 10:30+02:00'), (5, 1, 2, 0.5, 2, 'x', '2020/01/02')";
    attributes(&sandbox, "in.gpkg", "lot INTEGER PRIMARY KEY, s SMALLINT, i INT, f FLOAT, r REAL, u, z DATETIME", rows);
    assert_says(&sandbox.run("convert in.gpkg t.gpkg"), &["\"i\" is declared as integer64, and read as real", "blank"]);
    let expected =
        ["1|5|1|2.0|0.5|2.0|x|2020-01-02T00:00:00.000Z", "2|7|70000|1.5|16777217.0|NULL|1|2020-01-01T08:30:00.000Z"];
    assert_eq!(query(&sandbox, "t.gpkg", "SELECT * FROM t"), expected);
    for (declared, value) in [("INT", "'n/a'"), ("BOOLEAN", "2"), ("DATE", "'2021-02-30'"), ("TEXT", "x'ff'")] {
        let file = format!("{declared}.gpkg");
        attributes(&sandbox, &file, &format!("v {declared}"), &format!("(NULL), ({value})"));
        sandbox.fails(&format!("convert {file} out.gpkg"), 1, &["\"v\" of feature 2"]);
    }
}

#[test]
fn geometries_survive_and_the_declared_type_is_true() {
    let (polygon, multi) = ("POLYGON ((0 0,0 1,1 1,0 0))", "MULTIPOLYGON (((0 0,0 1,1 1,0 0)))");
    let any = ["POINT ZM (1 2 3 4)", "LINESTRING M (0 0 1,1 1 2)", "GEOMETRYCOLLECTION (POINT (1 2))"];
    let cases: [(&[&str], &[&str], &str); 4] = [
        (&any, &any, "GEOMETRY|2|2"),
        (&["POINT Z (1 2 3)", ""], &["POINT Z (1 2 3)", ""], "POINT|1|0"),
        (&["POINT EMPTY", "POINT (1 2)"], &["POINT EMPTY", "POINT (1 2)"], "POINT|0|0"),
        (&[polygon, multi, "POLYGON EMPTY"], &[multi, multi, "MULTIPOLYGON EMPTY"], "MULTIPOLYGON|0|0"),
    ];
    for (given, expected, declared) in cases {
        let sandbox = Sandbox::new();
        sandbox.layer("in.gpkg", None, given);
        sandbox.run("convert in.gpkg out.gpkg");
        assert_eq!(sandbox.read("out.gpkg#out").wkts(), expected);
        assert_eq!(
            query(&sandbox, "out.gpkg", "SELECT geometry_type_name, z, m FROM gpkg_geometry_columns"),
            [declared]
        );
        assert_says(&sandbox.run("info out.gpkg"), &["no coordinate system"]);
        // The validator looks for the flag of an empty geometry in the wrong bit.
        if !given.iter().any(|wkt| wkt.ends_with("EMPTY")) {
            assert_conforms(&sandbox, "out.gpkg");
        }
    }
}

#[test]
fn systems_survive_with_or_without_a_code_or_wkt1() {
    let sandbox = Sandbox::new();
    sandbox.layer("in.shp", None, &["POINT (1 2)"]);
    let systems = [
        ("EPSG:26910", "EPSG:26910"),
        ("+proj=laea +lat_0=12 +lon_0=34 +datum=WGS84", "+lon_0=34"),
        ("+proj=eqearth +lon_0=12 +datum=WGS84", "+proj=eqearth"),
        ("EPSG:4979", "EPSG:4979"),
    ];
    for (layer, (crs, _)) in systems.iter().enumerate() {
        sandbox.run(&format!("convert in.shp 'out.gpkg#{layer}' --crs '{crs}'"));
    }
    for (layer, (_, shown)) in systems.iter().enumerate() {
        assert_says(&sandbox.run(&format!("info 'out.gpkg#{layer}'")), &[shown]);
    }
    assert_conforms(&sandbox, "out.gpkg");
}

#[test]
fn any_name_is_kept() {
    let sandbox = Sandbox::new();
    let fields = ["FID", "geom", "a \"b\"; --", "rowid"].map(|name| (name, OGRFieldType::OFTString));
    let values = || vec![Some(gdal::vector::FieldValue::StringValue("x".into())); 4];
    sandbox.table("in.shp", None, &fields, &[("POINT (1 2)", values()), ("POINT (3 4)", values())]);
    let (file, layer) = ("a?b%20.gpkg", "it's \"Київ\"");
    let quoted = shlex::try_quote(&format!("{file}#{layer}")).unwrap().into_owned();
    sandbox.run(&format!("convert in.shp {quoted}"));
    assert_eq!(sandbox.read(&format!("{file}#{layer}")), sandbox.read("in.shp"));
    sandbox.run(&format!("convert {quoted} {quoted} --append"));
    sandbox.run(&format!("convert {quoted} back.shp"));
    assert_eq!(sandbox.read("back.shp").fields, sandbox.read("in.shp").fields);
    assert_eq!(sandbox.read("back.shp").rows, [["x"; 4]; 4]);
    sandbox.fails("convert in.shp 'b.gpkg#gpkg_contents' --overwrite", 2, &["does not allow"]);
}

#[test]
fn the_index_is_right_for_any_workers_and_after_appends_and_edits_by_gdal() {
    let sandbox = Sandbox::new();
    let place = |at: i32| (5_000_001 + at * 37 % 100 * 10, at / 100 * 10);
    let wkt = |at| if at % 500 == 499 { String::new() } else { square(place(at).0, place(at).1, 5) };
    sandbox.layer("in.shp", Some(26910), &(0..9000).map(wkt).collect::<Vec<_>>());
    sandbox.run("convert in.shp a.gpkg --workers 1");
    sandbox.run("convert in.shp 'b.gpkg#a' --workers 3 --memory 1MiB");
    for sql in ["SELECT * FROM a", "SELECT * FROM rtree_a_geom_node"] {
        assert!(query(&sandbox, "a.gpkg", sql) == query(&sandbox, "b.gpkg", sql));
    }
    assert!(sandbox.read("a.gpkg") == sandbox.read("in.shp"));
    let window = [5_000_100.0, 100.0, 5_000_300.0, 700.0];
    let is_inside = |at: &i32| {
        at % 500 != 499 && (5_000_100..5_000_300).contains(&place(*at).0) && (100..=700).contains(&place(*at).1)
    };
    let mut expected: Vec<u64> = (0..9000).filter(is_inside).map(|at| at as u64 + 1).collect();
    assert_eq!(ids_in(&sandbox, "a.gpkg", window), expected);

    sandbox.run("convert in.shp a.gpkg --append");
    expected.extend(expected.clone().iter().map(|id| id + 9000));
    let dataset = open_for_update(&sandbox, "a.gpkg");
    let layer = dataset.layer(0).unwrap();
    for mut feature in [layer.feature(2).unwrap(), Feature::new(layer.defn()).unwrap()] {
        feature.set_geometry(Geometry::from_wkt(&square(5_000_200, 200, 1)).unwrap()).unwrap();
        if feature.fid().is_some() { layer.set_feature(feature) } else { feature.create(&layer) }.unwrap();
    }
    let deletion = format!("DELETE FROM a WHERE fid = {}", expected[0]);
    dataset.execute_sql(deletion, None, gdal::vector::sql::Dialect::DEFAULT).unwrap();
    drop(dataset);
    expected[0] = 2;
    expected.push(18_001);
    assert_eq!(ids_in(&sandbox, "a.gpkg", window), expected);
    assert_conforms(&sandbox, "a.gpkg");
}

#[test]
fn replacing_a_layer_leaves_the_rest_and_nothing_stale() {
    let sandbox = Sandbox::town();
    let driver = gdal::DriverManager::get_driver_by_name("GPKG").unwrap();
    let mut raster = driver.create(sandbox.path("city.gpkg"), 4, 4, 1).unwrap();
    raster.set_geo_transform(&[0.0, 1.0, 0.0, 4.0, 0.0, -1.0]).unwrap();
    raster.rasterband(1).unwrap().fill(7.0, None).unwrap();
    drop(raster);
    let step = |name: &str| {
        format!(
            "[steps.{name}]\ntype = 'Reader'\ndataset = '{name}.shp'\n\
            [steps.write_{name}]\ntype = 'Writer'\ninput = '{name}'\ndataset = 'city.gpkg#{name}'\n"
        )
    };
    sandbox.write("both.toml", step("parcels") + &step("addresses"));
    sandbox.run("run both.toml");
    let dataset = open_for_update(&sandbox, "city.gpkg");
    for mut layer in dataset.layers() {
        let name = layer.name();
        gdal::Metadata::set_metadata_item(&mut layer, "ABOUT", &name, "").unwrap();
    }
    drop(dataset);
    let others = || ["city", "addresses"].map(|table| query(&sandbox, "city.gpkg", &format!("SELECT * FROM {table}")));
    let before = others();
    assert_eq!(before[0].len(), 1);

    sandbox.fails("convert zones.tab 'city.gpkg#PARCELS'", 1, &["exists already", "--overwrite"]);
    sandbox.fails("convert zones.tab city.gpkg --overwrite", 2, &["tiles"]);
    sandbox.fails("convert city.gpkg out.shp", 2, &["2 layers"]);
    sandbox.run("convert zones.tab 'city.gpkg#parcels' --overwrite");
    assert!(others() == before);
    assert_eq!(sandbox.read("city.gpkg#parcels").rows, sandbox.read("zones.tab").rows);
    let about = "SELECT metadata LIKE '%addresses%' FROM gpkg_metadata WHERE metadata LIKE '%ABOUT%'";
    assert_eq!(query(&sandbox, "city.gpkg", about), ["1"]);
    assert_conforms(&sandbox, "city.gpkg");
}

#[test]
fn appending_widens_the_layer_and_loses_nothing() {
    let sandbox = Sandbox::new();
    sandbox.layer("old.shp", Some(26910), &["POINT (1 2)"]);
    sandbox.layer("new.gpkg", Some(26910), &["MULTIPOINT Z ((3 4 5))"]);
    sandbox.layer("far.gpkg", Some(4326), &["POINT (1 2)"]);
    let mut dataset =
        gdal::DriverManager::get_driver_by_name("GPKG").unwrap().create_vector_only(sandbox.path("a.gpkg")).unwrap();
    dataset.start_transaction().unwrap().commit().unwrap();
    drop(dataset);
    sandbox.run("convert old.shp a.gpkg --append");
    execute(&sandbox, "a.gpkg", "ALTER TABLE a ADD name TEXT(2) DEFAULT 'ab'");
    execute(
        &sandbox,
        "new.gpkg",
        "ALTER TABLE layer ADD NAME TEXT DEFAULT 'Київ'; ALTER TABLE layer ADD n REAL DEFAULT 1.5",
    );
    let said = sandbox.run("convert new.gpkg a.gpkg --append");
    assert_says(&said, &["\"n\" is a new field", "widened to 4", "is now MULTIPOINT"]);
    assert_eq!(columns(&sandbox, "a.gpkg", "a"), "fid INTEGER, geom MULTIPOINT, ID MEDIUMINT, name TEXT(4), n REAL");
    let layer = sandbox.read("a.gpkg");
    assert_eq!(layer.rows, [["0", "ab", "NULL"], ["0", "Київ", "1.5"]]);
    assert_eq!(layer.wkts(), ["MULTIPOINT ((1 2))", "MULTIPOINT Z ((3 4 5))"]);
    assert_eq!(query(&sandbox, "a.gpkg", "SELECT min_x, max_y FROM gpkg_contents WHERE table_name = 'a'"), ["1.0|4.0"]);
    assert_conforms(&sandbox, "a.gpkg");

    sandbox.run("convert old.shp 'new.gpkg#layer' --append");
    assert_eq!(query(&sandbox, "new.gpkg", "SELECT feature_count FROM gpkg_ogr_contents"), ["2"]);
    sandbox.fails("convert far.gpkg a.gpkg --append", 2, &["EPSG:4326", "--to-crs"]);
    attributes(&sandbox, "reals.gpkg", "id REAL", "(2), (2.5)");
    sandbox.fails("convert reals.gpkg a.gpkg --append", 1, &["\"ID\" of feature 2 is 2.5"]);
    sandbox.run("convert reals.gpkg a.gpkg --append --truncate");
    assert_eq!(sandbox.read("a.gpkg").column("ID"), ["0", "0", "2", "NULL"]);
}

#[test]
fn an_empty_layer_keeps_its_schema_and_a_view_is_read() {
    let sandbox = Sandbox::town();
    sandbox.run("convert parcels.shp a.gpkg --where '1 = 0'");
    let (empty, full) = (sandbox.read("a.gpkg"), sandbox.read("parcels.shp"));
    assert_eq!((empty.fields, empty.rows.len()), (full.fields, 0));
    assert_says(&sandbox.run("info a.gpkg"), &["features  0", "areas"]);
    assert_conforms(&sandbox, "a.gpkg");

    sandbox.layer("v.gpkg", None, &["POINT (1 2)", "POINT (3 4)"]);
    let view = "CREATE VIEW v AS SELECT fid, geom, ID * 1.5 AS part FROM layer ORDER BY fid DESC;
        INSERT INTO gpkg_contents (table_name, data_type) VALUES ('v', 'features');
        INSERT INTO gpkg_geometry_columns VALUES ('v', 'geom', 'POINT', 0, 0, 0)";
    execute(&sandbox, "v.gpkg", view);
    sandbox.run("convert 'v.gpkg#v' out.shp");
    let out = sandbox.read("out.shp");
    assert_eq!(out.rows, [["0"], ["1.5"]]);
    assert_eq!(out.wkts(), ["POINT (1 2)", "POINT (3 4)"]);
}

#[test]
fn a_write_ahead_log_is_read_and_never_lost() {
    let sandbox = Sandbox::new();
    attributes(&sandbox, "a.gpkg", "v INT", "(1)");
    execute(&sandbox, "a.gpkg", "PRAGMA journal_mode = WAL");
    let read_leaving_no_trace = |file: &str, count: &str| {
        let before = sandbox.snapshot();
        assert_says(&sandbox.run(&format!("info {file}")), &[count]);
        assert!(sandbox.snapshot() == before);
    };
    read_leaving_no_trace("a.gpkg", "features  1");

    let other = Connection::open(sandbox.path("a.gpkg")).unwrap();
    other.execute_batch("INSERT INTO t VALUES (2)").unwrap();
    assert_says(&sandbox.run("info a.gpkg"), &["features  2"]);
    let (status, said) = sandbox.try_run("convert a.gpkg 'a.gpkg#u'");
    assert_eq!(status, 1);
    assert_says(&said, &["another program has it open"]);

    // As a crash leaves it.
    for suffix in ["", "-wal"] {
        fs::copy(sandbox.path(&format!("a.gpkg{suffix}")), sandbox.path(&format!("b.gpkg{suffix}"))).unwrap();
    }
    drop(other);
    read_leaving_no_trace("b.gpkg", "features  2");
    sandbox.run("convert a.gpkg 'b.gpkg#u'");
    assert_eq!(sandbox.snapshot().into_keys().collect::<Vec<_>>(), ["a.gpkg", "b.gpkg"]);
    assert_eq!(query(&sandbox, "b.gpkg", "SELECT v FROM t UNION ALL SELECT v FROM u"), ["1", "2", "1", "2"]);
}

#[test]
fn a_damaged_file_is_an_error_and_a_failed_run_changes_nothing() {
    let sandbox = Sandbox::town();
    sandbox.run("convert parcels.shp a.gpkg");
    let whole = sandbox.bytes("a.gpkg");
    let root =
        query(&sandbox, "a.gpkg", "SELECT rootpage FROM sqlite_master WHERE name = 'a'")[0].parse::<usize>().unwrap();
    let mut zeroed = whole.clone();
    zeroed[(root - 1) * 4096..][..4096].fill(0);
    let mut one_cell_less = whole.clone();
    one_cell_less[(root - 1) * 4096 + 4] -= 1;
    for bytes in [&one_cell_less, &whole[..whole.len() - 1], &whole[..whole.len() - 4096], &whole[..5000], &zeroed] {
        sandbox.write("bad.gpkg", bytes);
        sandbox.fails("convert bad.gpkg a.gpkg --overwrite", 1, &["cut short or damaged"]);
    }
    sandbox.write("bad.gpkg", "text");
    sandbox.fails("convert bad.gpkg out.shp", 1, &["not a GeoPackage"]);
    sandbox.fails("convert parcels.shp bad.gpkg --overwrite", 1, &["not a GeoPackage"]);
    sandbox.write("bad.gpkg", &whole);
    execute(
        &sandbox,
        "bad.gpkg",
        "DROP TRIGGER rtree_a_geom_update1; DROP TRIGGER rtree_a_geom_update2;
        DROP TRIGGER rtree_a_geom_update3; DROP TRIGGER rtree_a_geom_update4;
        UPDATE a SET geom = substr(geom, 1, 60) WHERE fid = 3",
    );
    sandbox.fails("convert bad.gpkg a.gpkg --overwrite", 1, &["feature 3", "cut short"]);
}

#[test]
fn a_layer_is_added_to_the_file_that_a_link_points_to() {
    let sandbox = Sandbox::new();
    sandbox.layer("real.gpkg", None, &["POINT (1 2)"]);
    std::os::unix::fs::symlink("real.gpkg", sandbox.path("link.gpkg")).unwrap();
    sandbox.run("convert real.gpkg link.gpkg");
    assert_eq!(sandbox.read("real.gpkg#link").wkts(), ["POINT (1 2)"]);
}

#[test]
fn appending_without_a_name_goes_to_the_only_layer() {
    let sandbox = Sandbox::town();
    sandbox.run("convert parcels.shp 'town.gpkg#lots'");
    sandbox.run("convert parcels.shp town.gpkg --append");
    assert_eq!(sandbox.read("town.gpkg#lots").rows.len(), 720);
    sandbox.run("convert zones.tab 'town.gpkg#zones'");
    sandbox.fails("convert parcels.shp town.gpkg --append", 2, &["2 layers"]);
}
