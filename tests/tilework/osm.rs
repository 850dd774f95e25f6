//! OpenStreetMap files, as servers, editors and Overpass write them.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;

use crate::support::{Layer, Sandbox, assert_says, shared};

/// Node `xy` lies at longitude x, latitude y, for x from 1 to 9.
fn grid() -> String {
    (10..100).map(|id| format!("<node id='{id}' lon='{}' lat='{}'/>\n", id / 10, id % 10)).collect()
}

fn tags(tags: &str) -> String {
    tags.split(' ').filter_map(|it| it.split_once('=')).map(|(k, v)| format!("<tag k='{k}' v='{v}'/>")).collect()
}

fn way(id: i64, nodes: &[i64], with: &str) -> String {
    let nodes: String = nodes.iter().map(|node| format!("<nd ref='{node}'/>")).collect();
    format!("<way id='{id}'>{nodes}{}</way>\n", tags(with))
}

fn multipolygon(id: i64, ways: &[i64], with: &str) -> String {
    let members: String = ways.iter().map(|way| format!("<member type='way' ref='{way}' role=''/>")).collect();
    format!("<relation id='{id}'>{members}{}{}</relation>\n", tags("type=multipolygon"), tags(with))
}

fn osm(elements: &[String]) -> String {
    format!("<?xml version='1.0' encoding='UTF-8'?>\n<osm version='0.6'>\n{}</osm>\n", elements.concat())
}

/// The layer's features, and the summary.
fn convert(sandbox: &Sandbox, dataset: &str) -> (Layer, String) {
    let said = sandbox.run(&format!("convert '{dataset}' out.shp --rejects rejects.shp --overwrite"));
    (sandbox.read("out.shp"), said)
}

fn read(contents: impl AsRef<[u8]>, layer: &str) -> (Sandbox, Layer, String) {
    let sandbox = Sandbox::new();
    sandbox.write("map.osm", contents);
    let (layer, said) = convert(&sandbox, &format!("map.osm#{layer}"));
    (sandbox, layer, said)
}

fn rejects(sandbox: &Sandbox) -> Layer {
    let names = sandbox.snapshot().into_keys();
    sandbox.read(&names.into_iter().find(|it| it.starts_with("rejects") && it.ends_with(".shp")).unwrap())
}

fn areas(layer: &Layer) -> Vec<f64> {
    layer.geometries.iter().map(|it| it.as_ref().unwrap().area()).collect()
}

const SQUARE: &[i64] = &[11, 12, 22, 21, 11];

#[test]
fn buildings_keep_every_tag() {
    let elements = [
        grid(),
        format!("<node id='5' lon='1' lat='1'>{}</node>", tags("building=hut")),
        way(1, SQUARE, "building=no"),
        way(2, SQUARE, "building:part=yes"),
        way(1 << 40, SQUARE, "roof=&quot;A&amp;B&quot; building=house addr:housenumber=007 name=Дом colour=red"),
        multipolygon(3, &[1], "building=yes").replace("multipolygon", "building"),
    ];
    let (_, layer, said) = read(osm(&elements), "buildings");
    let others = r#"{"colour":"red","roof":"\"A&B\""}"#;
    let row =
        ["way", "1099511627776", "house", "Дом", "NULL", "NULL", "NULL", "NULL", "007", "NULL", "NULL", "NULL", others];
    assert_eq!(layer.rows, [row]);
    assert_eq!(layer.wkts(), ["POLYGON ((1 1,1 2,2 2,2 1,1 1))"]);
    assert_says(&said, &["no outline and are left out: 1 feature", "not multipolygons, and are left out: 1 feature"]);
}

#[test]
fn rings_are_joined_and_nested_whatever_their_order_direction_and_role() {
    let elements = [
        grid(),
        way(1, &[10, 90, 98], ""),
        way(2, &[10, 18], ""),
        way(3, &[18, 98], ""),
        way(4, &[21, 81, 87, 27, 21], ""),
        way(5, &[43, 53, 54, 44, 43], ""),
        // Two squares that touch at node 22.
        way(6, &[11, 12, 22], ""),
        way(7, &[22, 23, 33], ""),
        way(8, &[33, 32, 22], ""),
        way(9, &[22, 21, 11], ""),
        multipolygon(1, &[5, 3, 4, 1, 2], "building=yes"),
        multipolygon(2, &[6, 7, 8, 9], "building=yes"),
    ];
    let (_, layer, _) = read(osm(&elements), "buildings");
    assert_eq!(areas(&layer), [64.0 - 36.0 + 1.0, 2.0]);
    assert!(layer.geometries.iter().flatten().all(|it| it.is_valid() && it.geometry_count() == 2));
}

#[test]
fn a_broken_outline_is_rejected_with_its_id_tags_and_lines() {
    let elements = [
        grid(),
        way(1, &[11, 12, 22], "building=a"),
        way(2, &[11, 12, 404, 21, 11], "building=b"),
        way(3, &[11, 12, 11], "building=c"),
        way(4, &[11, 22, 12, 21, 11], "building=crossed"),
        way(5, SQUARE, "building=d"),
        way(5, SQUARE, "building=e"),
        multipolygon(1, &[4, 404], "building=f"),
        multipolygon(2, &[1], "building=g"),
        multipolygon(3, &[2], "building=h"),
        multipolygon(4, &[], "building=i"),
    ];
    let (sandbox, layer, _) = read(osm(&elements).replace(&way(5, SQUARE, "building=d"), ""), "buildings");
    assert_eq!(layer.column("building"), ["crossed", "e"]);
    assert!(!layer.geometries[0].as_ref().unwrap().is_valid());
    let rejected = rejects(&sandbox);
    assert_eq!(rejected.column("building"), ["a", "b", "c", "f", "g", "h", "i"]);
    assert_eq!(rejected.wkts()[..2], ["LINESTRING (1 1,1 2,2 2)", "MULTILINESTRING ((1 1,1 2),(2 1,1 1))"]);
    let reasons = [
        "way 1: it is not closed: it starts at node 11 and ends at node 22",
        "way 2: node 404 is not in the file",
        "way 3: the ring at node 11 has fewer than three corners",
        "relation 1: its way 404 is not in the file",
        "relation 2: its rings do not close: one stops at node 22",
        "relation 3: node 404 of its way 2 is not in the file",
        "relation 4: it has no member ways",
    ];
    rejected.column("_rejection").iter().zip(reasons).for_each(|(said, reason)| assert_says(said, &[reason]));
    sandbox.fails("convert map.osm#buildings strict.shp", 1, &["way 1: it is not closed"]);

    let (sandbox, ..) = read(osm(&elements), "buildings");
    assert_says(rejects(&sandbox).column("_rejection")[3], &["way 5: it is in the file in several versions"]);
}

#[test]
fn the_town_has_its_known_faults() {
    let sandbox = Sandbox::town();
    let (layer, _) = convert(&sandbox, "buildings.osm#buildings");
    assert_eq!(rejects(&sandbox).column("osm_id"), ["57", "97", "217", "257"]);
    assert_eq!((layer.rows.len(), &layer.column("osm_id")[354..]), (356, &["137", "297"][..]));
}

#[test]
fn an_edited_file_reads_like_a_clean_one() {
    let node = "<node id='-1' lon='1.123456789' lat='3'/>".to_owned();
    let (old, new) = (way(7, SQUARE, "building=café"), way(-7, &[11, -1, 33, 11], "building=new"));
    let clean = osm(&[node.clone(), grid(), new.clone(), old.clone()]);
    let gone = |id, mark: &str| way(id, SQUARE, "building=gone").replacen('>', mark, 1);
    let comment = format!("<!-- {} -->", way(3, SQUARE, "building=comment"));
    let (deleted, hidden) = (gone(8, " action='delete'>"), gone(9, " visible='false'>"));
    let edited = osm(&[new, deleted, grid(), comment, hidden, old.clone(), old, way(7, SQUARE, ""), node]);
    let utf16: Vec<u8> = format!("\u{feff}{edited}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let latin: Vec<u8> = edited.replace("UTF-8", "ISO-8859-1").chars().map(|it| it as u8).collect();
    let windows = format!("\u{feff}{}", edited.replace('\n', "\r\n")).into_bytes();
    for layer in ["buildings", "multipolygons"] {
        let (_, expected, _) = read(&clean, layer);
        assert_eq!(expected.column("building"), ["new", "café"]);
        [&utf16, &latin, &windows].into_iter().for_each(|file| assert_eq!(read(file, layer).1, expected));
    }
    assert_eq!(read(&clean, "buildings").1.geometries[0].as_ref().unwrap().get_geometry(0).get_point(1).0, 1.123456789);
}

#[test]
fn overpass_geometry_centres_and_failures() {
    let file = "<osm><note>ODbL</note><meta osm_base='x'/>
        <way id='1'><bounds minlat='1'/><nd ref='1' lon='1' lat='1'/><nd ref='2' lon='3' lat='1'/>
          <nd ref='3' lon='3' lat='3'/><nd ref='1' lon='1' lat='1'/><tag k='building' v='yes'/></way>
        <way id='2'><center lon='7' lat='8'/><nd ref='8'/><nd ref='9'/><tag k='addr:street' v='High'/></way>
        <relation id='1'>
          <member type='way' ref='5' role='outer'><nd lon='1' lat='1'/><nd lon='5' lat='1'/><nd lon='5' lat='5'/></member>
          <member type='way' ref='6' role='outer'><nd lon='1' lat='1'/><nd lon='5' lat='5'/></member>
          <tag k='type' v='multipolygon'/><tag k='building' v='yes'/></relation></osm>";
    let (sandbox, layer, _) = read(file, "buildings");
    assert_eq!(areas(&layer), [2.0, 8.0]);
    assert_eq!(convert(&sandbox, "map.osm#addresses").0.wkts(), ["POINT (7 8)"]);
    sandbox.fails("convert map.osm#lines new.shp", 1, &["out geom"]);
    sandbox.write("map.osm", file.replace("</osm>", "<remark> runtime error: Query timed out </remark></osm>"));
    sandbox.fails("convert map.osm#buildings new.shp", 1, &["incomplete", "Query timed out"]);
}

#[test]
fn addresses_lie_inside_or_on_their_elements() {
    let elements = [
        grid(),
        format!("<node id='5' lon='1.5' lat='2.5'>{}</node>", tags("addr:housenumber=1 addr:door=B")),
        way(1, &[11, 51, 55, 45, 42, 22, 25, 15, 11], "addr:housenumber=2"),
        way(2, &[11, 12, 13], "addr:interpolation=odd"),
        way(3, &[11, 61, 66, 16, 11], ""),
        way(4, &[32, 52, 55, 35, 32], ""),
        way(5, &[404, 405], "addr:housenumber=9"),
        multipolygon(1, &[3, 4], "addr:housenumber=3"),
        format!("<relation id='2'><member type='node' ref='77'/>{}</relation>", tags("addr:street=High")),
    ];
    let (sandbox, layer, _) = read(osm(&elements), "addresses");
    assert_eq!(layer.wkts(), ["POINT (1.5 2.5)", "POINT (4.5 3.5)", "POINT (1 2)", "POINT (2.0 3.5)", "POINT (7 7)"]);
    assert_eq!(layer.column("other_tags")[0], r#"{"addr:door":"B"}"#);
    assert_says(rejects(&sandbox).column("_rejection")[0], &["way 5: none of its nodes"]);
}

#[test]
fn a_large_file_is_read_whole() {
    let tree = |id| format!("<node id='{id}' lon='1' lat='1'>{}</node>\n", tags("natural=tree"));
    let trees = (100..110_000).map(tree).collect();
    let (sandbox, layer, _) = read(osm(&[grid(), trees, way(1, SQUARE, "building=yes")]), "multipolygons");
    assert_eq!(areas(&layer), [1.0]);
    assert_eq!(areas(&convert(&sandbox, "map.osm#buildings").0), [1.0]);
}

fn varint(number: usize) -> Vec<u8> {
    if number < 128 { vec![number as u8] } else { [vec![number as u8 | 128], varint(number >> 7)].concat() }
}

fn field(number: usize, bytes: &[u8]) -> Vec<u8> {
    [&varint(number << 3 | 2), &varint(bytes.len()), bytes].concat()
}

/// A triangle of area 2, with its blocks compressed as the blob's field `compression` says.
fn pbf(compression: usize, feature: &str) -> Vec<u8> {
    let frame = |name: &str, block: Vec<u8>| {
        let data = match compression {
            3 => {
                let mut zlib = flate2::write::ZlibEncoder::new(Vec::new(), Default::default());
                zlib.write_all(&block).unwrap();
                zlib.finish().unwrap()
            }
            6 => lz4_flex::block::compress(&block),
            7 => zstd::bulk::compress(&block, 1).unwrap(),
            _ => block.clone(),
        };
        let blob = [vec![2 << 3], varint(block.len()), field(compression, &data)].concat();
        let header = [field(1, name.as_bytes()), vec![3 << 3], varint(blob.len())].concat();
        [(header.len() as u32).to_be_bytes().to_vec(), header, blob].concat()
    };
    let strings = field(1, &["", "building", "yes"].map(|it| field(1, it.as_bytes())).concat());
    let nodes = field(2, &[field(1, &[2, 2, 2]), field(8, &[2, 0, 4]), field(9, &[2, 4, 0])].concat());
    let way = field(3, &[vec![1 << 3, 9], field(2, &[1]), field(3, &[2]), field(8, &[2, 2, 2, 3])].concat());
    let in_degrees = [varint(17 << 3), varint(1_000_000_000)].concat();
    let block = [strings, field(2, &nodes), field(2, &way), in_degrees].concat();
    [frame("OSMHeader", field(4, feature.as_bytes())), frame("OSMData", block)].concat()
}

#[test]
fn pbf_is_read_in_each_compression() {
    for compression in [1, 3, 6, 7] {
        let (sandbox, layer, _) = read(pbf(compression, "DenseNodes"), "buildings");
        assert_eq!((layer.column("osm_id"), areas(&layer)), (vec!["9"], vec![2.0]));
        assert_eq!(areas(&convert(&sandbox, "map.osm#multipolygons").0), [2.0]);
    }
}

#[test]
fn what_cannot_be_read_is_an_error_in_every_layer() {
    let (sandbox, whole) = (Sandbox::new(), osm(&[grid(), way(1, SQUARE, "building=yes")]));
    let zlib = pbf(3, "DenseNodes");
    let cases: [(&[u8], &str); 8] = [
        (b"", "neither OSM XML nor OSM PBF"),
        (b"{\"elements\": []}", "[out:xml]"),
        (b"<osmChange/>", "lists changes"),
        (&whole.as_bytes()[..whole.len() - 7], "</osm> is missing"),
        (&whole.as_bytes()[..whole.len() - 14], "line 93: it is cut short"),
        (&zlib[..zlib.len() - 1], "cut short"),
        (&pbf(4, "DenseNodes"), "other than zlib"),
        (&pbf(3, "HistoricalInformation"), "history file"),
    ];
    for (contents, words) in cases {
        sandbox.write("map.osm", contents);
        for layer in ["buildings", "lines"] {
            sandbox.fails(&format!("convert map.osm#{layer} out.shp"), 1, &[words]);
        }
    }
}

#[test]
fn mutated_files_never_panic() {
    let (sandbox, mut random) = (Sandbox::new(), fastrand::Rng::with_seed(1));
    let xml = osm(&[way(1, SQUARE, ""), multipolygon(1, &[1], "building=yes"), grid()[..700].to_owned() + "/>"]);
    for whole in [pbf(1, "DenseNodes"), pbf(6, "DenseNodes"), xml.into_bytes()] {
        for _ in 0..25 {
            let mut bytes = whole.clone();
            bytes[random.usize(whole.len() / 10..whole.len())] = random.u8(..);
            sandbox.write("map.osm", bytes);
            let (status, said) = sandbox.try_run("info map.osm#buildings");
            assert!(matches!(status, 0 | 1) && !said.contains("panicked"), "{said}");
        }
    }
}

#[test]
#[ignore = "needs ../shared/data"]
fn vancouver_has_its_published_buildings() {
    let (layer, _) = convert(&Sandbox::new(), &shared("vancouver/building.osm#buildings"));
    let expected = Layer::read(Path::new(&shared("vancouver/expected_buildings.csv")), None);
    let mut ids = expected.column("osm_way_id");
    ids.sort_by_key(|id| id.parse::<i64>().unwrap());
    assert_eq!((layer.rows.len(), layer.column("osm_id")), (7307, ids));
    assert_eq!(layer.geometries.iter().flatten().filter(|it| !it.is_valid()).count(), 2);
}

#[test]
#[ignore = "needs ../shared/data"]
fn extracts_have_the_buildings_that_gdal_finds() {
    let sandbox = Sandbox::new();
    for name in ["monaco-latest", "monaco-latest.lz4", "liechtenstein-latest"] {
        let by_id = |layer: &str, columns: &str, test: &str| {
            let dataset = shared(&format!("osm/{name}.osm.pbf#{layer}"));
            sandbox.run(&format!("convert {dataset} out.shp --columns {columns} --where \"{test}\" --overwrite"));
            let layer = sandbox.read("out.shp");
            let id = |row: &Vec<String>| match (row[0].as_str(), row[1].clone()) {
                ("NULL", id) => ("way".to_owned(), id),
                (id, null) if null == "NULL" => ("relation".to_owned(), id.to_owned()),
                (kind, id) => (kind.to_owned(), id),
            };
            layer.rows.iter().map(id).zip(areas(&layer)).collect::<BTreeMap<_, _>>()
        };
        let ours = by_id("buildings", "osm_type,osm_id", "true");
        let gdals = by_id("multipolygons", "osm_id,osm_way_id", "building <> 'no'");
        assert!(ours.len() > 1000);
        for (id, area) in &gdals {
            assert!(ours.get(id).is_some_and(|ours| (ours / area - 1.0).abs() < 1e-6), "{name} {id:?}");
        }
        assert_eq!(ours.len(), gdals.len());
    }
}
