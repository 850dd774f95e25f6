//! CSV and Excel.

use rust_xlsxwriter::{ExcelDateTime, Format, Workbook};

use crate::support::*;

const CLEAN: &str =
    "name,zip,price,latitude,longitude\nCafé Zoë à côté,01234,2.5,49.25,-123.5\nMüller,98101,3,49.5,-123.25\n";

fn text(sandbox: &Sandbox, name: &str) -> String {
    String::from_utf8(sandbox.bytes(name)).unwrap()
}

/// The CSV that comes of converting `contents`, and the summary.
#[track_caller]
fn converted(contents: impl AsRef<[u8]>, flags: &str) -> (String, String) {
    let sandbox = Sandbox::new();
    sandbox.write("in.csv", contents);
    let said = sandbox.run(&format!("convert in.csv out.csv {flags}"));
    (text(&sandbox, "out.csv"), said)
}

#[track_caller]
fn refused(contents: &str, words: &[&str]) {
    let sandbox = Sandbox::new();
    sandbox.write("in.csv", contents);
    sandbox.fails("convert in.csv out.csv", 1, words);
}

fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[test]
fn a_file_as_people_save_it_gives_the_same_result() {
    let german = CLEAN.replace(',', ";").replace('.', ",");
    let texts = [
        format!("\u{feff}{}", CLEAN.replace('\n', "\r\n")),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace(',', "\t"),
        CLEAN.replace(',', "|"),
        CLEAN.replace(',', ", "),
        CLEAN.replace('\n', ",,\n"),
        CLEAN.replace('\n', "\n\n,,,,\n"),
        CLEAN.replace("zip", " zip "),
        format!("sep=:\n{}", CLEAN.replace(',', ":")),
        format!("Shops, by town, in May\nExported\n\n{german}"),
        format!("Shops,,,,\n{}", CLEAN.trim_end()),
        german,
    ];
    let encoded = [utf16(CLEAN), encoding_rs::WINDOWS_1252.encode(CLEAN).0.into_owned()];
    for contents in texts.map(String::into_bytes).into_iter().chain(encoded) {
        let (written, said) = converted(&contents, "");
        assert_eq!(written, CLEAN, "{}", String::from_utf8_lossy(&contents));
        assert_says(&said, &["points are from \"longitude\" and \"latitude\""]);
    }
}

#[test]
fn values_come_back_as_they_were_through_csv_and_excel() {
    let table = "zip,id,huge,phone,code,money,tiny,day,unclear,at,instant,clock,open,formula,note\n\
        007,9007199254740993,123456789012345678901,+16045550100,1.10,1.10,0.0000001,2024-02-01,01/02/2024,\
        2024-02-01T10:20:30.500,2024-02-01T10:20:30Z,10:20:30,true,=1+1,\"東京, \"\"a\"\"\r\n_x0041_\"\n\
        12,1,1,12E3,1.2e,2.25,0.30000000000000004,1850-01-01,02/02/2024,2024-02-02T00:00:00,,,false,@a, padded \n";
    let sandbox = Sandbox::new();
    sandbox.write("in.csv", table);
    assert_says(&sandbox.run("convert in.csv out.csv"), &["would run as a formula"]);
    assert_eq!(text(&sandbox, "out.csv"), table);
    assert_eq!(
        text(&sandbox, "out.csvt"),
        "String,Integer64,String,String,String,Real(5.2),Real,Date,String,DateTime,DateTime,Time,Integer(Boolean),String,String\n"
    );
    sandbox.run("convert out.csv again.csv");
    assert_eq!(text(&sandbox, "again.csv"), table);
    assert_says(&sandbox.run("convert in.csv out.xlsx"), &["\"id\" is text where Excel would change its value"]);
    assert_eq!(sandbox.read("out.xlsx").column("formula"), ["=1+1", "@a"]);
    sandbox.run("convert out.xlsx back.csv");
    assert_eq!(text(&sandbox, "back.csv"), table);
}

#[test]
fn the_last_row_has_a_say_in_the_type() {
    let table = format!("code,note\n{}007,b\n", "1,\"a\r\n\"\"b\"\n".repeat(20_000));
    assert!(converted(&table, "").0 == table);
    refused(&format!("{table}1,\"open\n"), &["line 40003", "quote"]);
}

#[test]
fn what_is_ambiguous_stays_text_or_names_its_cause() {
    assert_eq!(converted("a;b;c\n1.234;1,234;1.25\n", "--output-decimal ,").0, "a;b;c\n1.234;1,234;1,25\n");
    refused("x;y\n490.839;5.457\n", &["line 2", "490.839", "--decimal"]);
    assert_says(
        &converted("x;y\n490.839;5.457.071,5\n", "--decimal , --output-x x --output-y y").0,
        &["490839,5457071.5"],
    );
    refused("lat,lon\n-123.1,49.2\n", &["line 2", "decimal degrees"]);
    refused("id,name\n1,\"open\n2,b\n3,\"c\"\n", &["line 2", "quote"]);
    refused("id,name\n1,a\n2,Smith, J\n3,c\n4,d\n", &["line 3 has 3 values for 2 columns"]);
    refused("id,wkt\n1,POINT (1 2)\n2,POINT (1\n", &["line 3", "WKT"]);
    assert_eq!(converted("a,b\n\"Big\" Joe,\"c\" \nd\n", "").0, "a,b\n\"\"\"Big\"\" Joe\",c\nd,\n");
}

#[test]
fn addresses_come_back_from_an_overlay_whole() {
    let sandbox = Sandbox::new();
    sandbox.layer("zones.shp", Some(4326), &[square(-124, 49, 1)]);
    sandbox.write("in.csv", "Zip,LAT,Lng\n007,49.50,-123.5\n008,,\n009,n/a,-123.5\n010,10,10\n");
    let expected = "Zip,LAT,Lng,ID,_overlaps\n007,49.50,-123.5,0,1\n008,,,,0\n009,n/a,-123.5,,0\n010,10,10,,0\n";
    assert_says(&sandbox.run("overlay in.csv zones.shp out.xlsx"), &["kept without geometry: 2 features"]);
    sandbox.run("convert out.xlsx out.csv");
    assert_eq!(text(&sandbox, "out.csv"), expected);

    let own_names = "id,rechts,hoch\n1,490000.5,5450000\n";
    assert_eq!(converted(own_names, "--x rechts --y hoch --crs 26910").0, own_names);
}

#[test]
fn moved_geometry_is_written_with_its_system_and_nothing_stale_stays() {
    let sandbox = Sandbox::new();
    sandbox.write("in.csv", "lon,lat\n-123,0\n");
    assert_says(&sandbox.run("convert in.csv a.csv --to-crs EPSG:32610"), &["as they were read", "a.csv.prj"]);
    assert_says(&text(&sandbox, "a.csv"), &["WKT,lon,lat\nPOINT (500000"]);
    sandbox.run("convert a.csv a.shp");
    assert_says(&sandbox.run("info a.shp"), &["EPSG:32610"]);
    sandbox.run("convert in.csv a.csv --overwrite");
    assert!(sandbox.path("a.prj").exists() && !sandbox.path("a.csv.prj").exists());
    assert_says(&sandbox.run("info a.csv"), &["EPSG:4326"]);

    sandbox.write("b.prj", sandbox.bytes("a.prj"));
    sandbox.write("b.csv", "e,n,code,zip\n1,2,3,007\n");
    sandbox.write("b.csvt", "CoordX,CoordY,String(4),Integer");
    assert_says(&sandbox.run("info b.csv"), &["EPSG:32610", "code  text(4)", "zip   text"]);
    sandbox.run("convert in.csv b.csv --overwrite");
    assert!(!sandbox.path("b.prj").exists());
}

#[test]
fn wkt_keeps_every_kind_with_z_and_m() {
    let wkts =
        ["POINT ZM (1 2 3 4)", "", "LINESTRING M (0 0 1,1 1 2)", "GEOMETRYCOLLECTION (POINT (1 2))", "POLYGON EMPTY"];
    let rows: String = wkts.iter().map(|wkt| format!("a,\"{wkt}\"\n")).collect();
    let sandbox = Sandbox::new();
    sandbox.write("in.csv", format!("name,geometry\n{rows}").replace("POINT ZM", "SRID=2263;POINT"));
    sandbox.run("convert in.csv a.xlsx");
    sandbox.run("convert a.xlsx b.csv");
    assert_eq!(sandbox.read("b.csv").wkts(), wkts);
    assert_says(&sandbox.run("info b.csv"), &["EPSG:2263"]);
    sandbox.fails("convert in.csv c.csv --output-x x --output-y y", 1, &["feature 1", "WKT"]);
    assert_says(&converted("wkt\n\"CIRCULARSTRING (0 0,1 1,2 0)\"\n", "").0, &["LINESTRING (0 0,"]);
}

#[test]
fn appending_keeps_the_old_bytes_and_their_dialect() {
    let sandbox = Sandbox::new();
    let old = "Shops\r\nLongitude;Latitude;NAME;zip;price;spare\r\n1,5;2,5;\"Ä\";1;1,50;x";
    sandbox.write("old.csv", utf16(old));
    sandbox.write("new.csv", CLEAN);
    sandbox.run("convert new.csv old.csv --append");
    let added = "\r\n-123,5;49,25;Café Zoë à côté;01234;2,5;\r\n-123,25;49,5;Müller;98101;3;\r\n";
    assert_eq!(sandbox.bytes("old.csv"), utf16(&format!("{old}{added}")));
    sandbox.fails("convert old.csv new.csv --append", 2, &["no column for \"spare\""]);
    sandbox.fails("convert new.csv old.csv --append --to-crs EPSG:3857", 2, &["--to-crs"]);

    sandbox.run("convert new.csv a.xlsx#Shops");
    sandbox.run("convert new.csv a.xlsx --append");
    assert_eq!(sandbox.read("a.xlsx#Shops").column("zip"), ["01234", "98101", "01234", "98101"]);
}

#[test]
fn a_workbook_is_read_by_sheet_and_its_other_sheets_are_never_lost() {
    let (sandbox, mut book) = (Sandbox::new(), Workbook::new());
    book.add_worksheet().set_name("Notes").unwrap().write(0, 0, "keep me").unwrap();
    let sheet = book.add_worksheet().set_name("Shops").unwrap();
    sheet.write(0, 0, "All shops").unwrap().write_row(2, 1, ["zip", "code", "day", "X", "Y"]).unwrap();
    sheet.write_with_format(4, 1, 501, &Format::new().set_num_format("00000")).unwrap().write(4, 2, "12").unwrap();
    let day = ExcelDateTime::from_ymd(2024, 2, 1).unwrap();
    sheet.write_with_format(4, 3, day, &Format::new().set_num_format("dd/mm/yy")).unwrap();
    sheet.write_row(4, 4, [1.125, 2.0]).unwrap();
    book.save(sandbox.path("a.xlsx")).unwrap();

    sandbox.fails("convert a.xlsx out.csv", 2, &["Notes, Shops"]);
    sandbox.run("convert a.xlsx#shops out.csv");
    assert_eq!(text(&sandbox, "out.csv"), "zip,code,day,X,Y\n00501,12,2024-02-01,1.125,2\n");
    assert_eq!(text(&sandbox, "out.csvt"), "String,String,Date,CoordX,CoordY\n");
    for rest in ["a.xlsx#Shops --overwrite", "a.xlsx#Shops --append", "a.xlsx#New --overwrite", "a.xlsx --overwrite"] {
        sandbox.fails(&format!("convert out.csv {rest}"), 1, &["Notes", "new file"]);
    }
}

#[test]
fn text_too_long_for_a_cell_is_an_error_unless_it_may_be_cut() {
    let sandbox = Sandbox::new();
    sandbox.write("in.csv", format!("id,note\n1,a\n2,{}\n", "é".repeat(40_000)));
    sandbox.fails("convert in.csv a.xlsx", 1, &["feature 2", "\"note\"", "--truncate"]);
    assert_says(&sandbox.run("convert in.csv a.xlsx --truncate"), &["is cut: 1 feature"]);
    assert_eq!(sandbox.read("a.xlsx").column("note")[1].chars().count(), 32_767);
}

#[test]
fn an_open_document_sheet_is_read() {
    let sandbox = Sandbox::new();
    sandbox.layer("a.ods", None, &["", ""]);
    sandbox.run("convert a.ods out.csv");
    assert_eq!(text(&sandbox, "out.csv"), "ID\n0\n1\n");
}

#[test]
fn damaged_text_never_causes_a_panic() {
    let (sandbox, mut random) = (Sandbox::new(), fastrand::Rng::with_seed(1));
    for _ in 0..100 {
        let mut letters: Vec<char> = CLEAN.chars().collect();
        for _ in 0..8 {
            letters
                .insert(random.usize(..letters.len()), random.choice(['"', '"', ',', '\n', '\r', '\u{feff}']).unwrap());
        }
        sandbox.write("in.csv", String::from_iter(&letters));
        let (status, said) = sandbox.try_run("convert in.csv out.csv --overwrite");
        assert!((0..=1).contains(&status) && !said.contains("panicked"), "{letters:?}\n{said}");
    }
}
