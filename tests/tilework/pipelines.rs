//! Pipeline files: their mistakes, their parameters, and the graphs that they can make.

use crate::support::*;

const ZONED: &str = r#"[parameters]
zone = "%"
output = "out.shp"

[steps.addresses]
type = "Reader"
dataset = "addresses.shp"

[steps.zones]
type = "Reader"
dataset = "zones.tab"

[steps.overlay]
type = "PointOnAreaOverlayer"
point = "addresses"
area = "zones"

[steps.zoned]
type = "Tester"
input = "overlay.point"
test = "_overlaps > 0 AND zone_name LIKE ${zone}"

[steps.write]
type = "Writer"
input = "zoned.passed"
dataset = "${output}"
"#;

#[test]
fn mistakes_point_at_their_line() {
    let sandbox = Sandbox::town();
    let mistakes = [
        ("dataset = \"zones", "datset = \"zones", "p.toml:11:1", "did you mean \"dataset\""),
        ("\"Tester\"", "\"Testr\"", "p.toml:19:1", "did you mean \"Tester\""),
        ("_overlaps >", "_overlap >", "p.toml:21:1", "did you mean \"_overlaps\""),
        ("overlay.point", "overlay", "p.toml:20:1", "\"overlay.point\" or \"overlay.area\""),
        ("zoned.passed", "zoned.pased", "p.toml:25:1", "did you mean \"passed\""),
        ("area = \"zones\"", "area = \"zoness\"", "p.toml:16:1", "did you mean \"zones\""),
        ("area = \"zones\"", "area = \"addresses\"", "p.toml:16:1", "takes areas"),
        ("area = \"zones\"", "", "p.toml:13:8", "port \"area\" needs an input"),
        ("area = \"zones\"", "area = \"zones\"\nboundary = 1", "p.toml:17:1", "\"include\" or"),
        ("area = \"zones\"", "area = \"zones\"\nattribute = \"street\"", "p.toml:17:1", "exists already"),
        ("point = \"addresses\"", "point = \"zoned.failed\"", "p.toml:13:8", "loop: overlay → zoned → overlay"),
        ("${output}", "${ouput}", "p.toml:26:1", "\"ouput\" has no value"),
        ("[parameters]", "[paramters]", "p.toml:1:2", "did you mean \"parameters\""),
        ("\"out.shp\"", "out.shp", "p.toml:3:10", "not valid TOML"),
    ];
    for (right, wrong, place, cause) in mistakes {
        sandbox.write("p.toml", ZONED.replace(right, wrong));
        sandbox.fails("run p.toml", 2, &[place, cause]);
        sandbox.fails("check p.toml", 2, &[place, cause]);
    }
    sandbox.write("p.toml", format!("{ZONED}[steps.again]\ntype = 'Writer'\ninput = 'zones'\ndataset = './out.shp'"));
    sandbox.fails("run p.toml", 2, &["step \"write\" writes ./out.shp too"]);
    sandbox.fails("run p.toml --set outptu=x.shp", 2, &["did you mean \"output\""]);
}

#[test]
fn check_describes_and_writes_nothing() {
    let sandbox = Sandbox::town();
    sandbox.write("p.toml", ZONED);
    sandbox.fails(
        "check p.toml",
        0,
        &["→ point: points; NAD83 / UTM zone 10N", "_overlaps   integer", "areas are indexed once"],
    );
    sandbox.fails("check p.toml --tiles 5x5", 0, &["5x5 balanced tiles in worker processes"]);
}

#[test]
fn files_saved_in_other_ways_run_alike() {
    let sandbox = Sandbox::town();
    let utf_16 = format!("\u{feff}{ZONED}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let shouted = ZONED.replace("type", "Type").replace("Tester", "TESTER").replace("overlay.point", "Overlay.Point");
    let files = [ZONED.into(), format!("\u{feff}{}", ZONED.replace('\n', "\r\n")).into(), utf_16, shouted.into_bytes()];
    let outputs = files.map(|file: Vec<u8>| {
        sandbox.write("p.toml", file);
        sandbox.run("run p.toml --overwrite");
        sandbox.bytes("out.dbf")
    });
    assert!(outputs.iter().all(|output| *output == outputs[0]));
}

#[test]
fn parameters_are_values_and_paths_are_relative_to_where_they_are_written() {
    let sandbox = Sandbox::town();
    sandbox.write(
        "jobs #1 [a]/p.toml",
        ZONED.replace("\"addresses.shp", "\"../addr*.shp").replace("\"zones.tab", "\"../zones.tab"),
    );
    sandbox.run("run 'jobs #1 [a]/p.toml'");
    assert!(sandbox.path("jobs #1 [a]/out.shp").exists());
    sandbox.run("run 'jobs #1 [a]/p.toml' --set 'output=${zone}.shp' --set \"zone=x' OR 'a' = 'a\"");
    assert!(sandbox.read("${zone}.shp").rows.is_empty());
}

#[test]
fn a_printed_pipeline_does_what_its_command_does() {
    let sandbox = Sandbox::town();
    let line = "overlay addresses.shp zones.tab '${a}.shp' --keep areas --matches all --where \"STREET <> '${b}'\" --areas-columns ZONE_ID";
    sandbox.run(line);
    let expected = sandbox.read("${a}.shp");
    sandbox.write("p.toml", sandbox.run(&format!("{line} --print-pipeline")));
    assert_eq!(sandbox.run("run p.toml --overwrite --quiet"), "");
    assert_eq!(sandbox.read("${a}.shp"), expected);
}

/// 40 files make more batches than a queue holds, so a join that waits for its areas would block its own points.
#[test]
fn one_source_feeds_both_sides_of_a_join_and_two_ports_of_a_writer() {
    let sandbox = Sandbox::new();
    for at in 0..40 {
        sandbox.layer(
            &format!("part_{at:02}.tab"),
            Some(26910),
            &[format!("POINT ({} 1)", 2 * (39 - at) + 1), square(2 * at, 0, 2)],
        );
    }
    sandbox.write(
        "p.toml",
        r#"[steps]
        write = { type = "Writer", input = ["join.point", "kind.passed"], dataset = "out.shp" }
        all = { type = "Reader", dataset = "part_*.tab" }
        kind = { type = "Tester", input = "all", test = "id = 0" }
        join = { type = "PointOnAreaOverlayer", point = "kind.passed", area = "kind.failed", attributes = "_file" }"#,
    );
    for memory in ["1GiB", "0"] {
        let said = sandbox.run(&format!("run p.toml --overwrite --workers 1 --memory {memory}"));
        assert_eq!(said.contains("waited on disk"), memory == "0");
        let expected: Vec<String> =
            (0..40).rev().map(|at| format!("part_{at:02}")).chain(vec!["NULL".into(); 40]).collect();
        assert_eq!(sandbox.read("out.shp").column("area__file"), expected);
    }
}

#[test]
fn the_reports_counts_add_up() {
    let sandbox = Sandbox::town();
    sandbox.write("p.toml", ZONED.replace("\"addresses.shp\"", "\"addresses.shp\"\nwhere = \"ADDR_ID > 10\""));
    sandbox.run("run p.toml --report report.json");
    let report: serde_json::Value = serde_json::from_slice(&sandbox.bytes("report.json")).unwrap();
    let count = |pointer: &str| report.pointer(&format!("/steps/{pointer}")).unwrap().as_u64().unwrap() as usize;
    assert_eq!((count("0/filtered"), count("0/outputs/output") + 10), (10, sandbox.read("addresses.shp").rows.len()));
    assert_eq!(count("3/outputs/failed"), count("2/join/sides/0/unmatched"));
    assert_eq!(count("3/outputs/passed") + count("3/outputs/failed"), count("2/inputs/point"));
    assert_eq!(count("4/inputs/input"), sandbox.read("out.shp").rows.len());
}

#[test]
fn fields_of_several_inputs_are_united_by_name() {
    use gdal::vector::FieldValue::{IntegerValue, RealValue, StringValue};
    use gdal::vector::OGRFieldType::{OFTInteger, OFTReal, OFTString};
    let sandbox = Sandbox::new();
    let first = vec![Some(IntegerValue(1)), Some(IntegerValue(7))];
    sandbox.table("b.shp", Some(4326), &[("N", OFTInteger), ("CODE", OFTInteger)], &[("POINT (0 0)", first)]);
    let second = vec![Some(StringValue("007".into())), Some(RealValue(0.5)), Some(IntegerValue(9))];
    sandbox.table(
        "c.shp",
        Some(4326),
        &[("code", OFTString), ("n", OFTReal), ("MORE", OFTInteger)],
        &[("POINT (1 1)", second)],
    );
    assert_says(&sandbox.run("convert '*.shp' out/all.shp"), &["\"CODE\" is integer in one input and text in another"]);
    assert_eq!(sandbox.read("out/all.shp").rows, [["1", "7", "NULL", "b"], ["0.5", "007", "9", "c"]]);
}
