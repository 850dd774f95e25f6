//! Writes the town in `data/`, or a larger one for benchmarks. The same arguments give the same features.
//!
//! ```sh
//! cargo run --release --example generate_town -- FOLDER [BLOCKS_A_SIDE] [SEED]
//! ```
//!
//! A block has 10 parcels, so 270 blocks a side make 729,000. The town is made up, and so is its place.

use std::error::Error;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use fastrand::Rng;
use gdal::spatial_ref::{AxisMappingStrategy, CoordTransform, SpatialRef};
use gdal::vector::{
    Feature, FieldDefn, FieldValue, Geometry, LayerAccess, LayerOptions, OGRFieldType, OGRwkbGeometryType,
};

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;
type Xy = [f64; 2];
type Row = (String, Vec<FieldValue>);

const EPSG: u32 = 26910;
const ORIGIN: Xy = [500_000.0, 5_000_000.0];
/// A block with its streets, and one of its five by two parcels, in metres.
const BLOCK: Xy = [120.0, 90.0];
const PARCEL: Xy = [20.0, 35.0];
const STREETS: [&str; 6] = ["Main St", "Rue Sainte-Thérèse", "Große Allee", "O'Neil Cres", "Kingsway", "W 41st Ave"];
const CATEGORIES: [(&str, &str); 4] =
    [("RS", "Residential"), ("RM", "Apartments"), ("C", "Commercial"), ("M", "Industrial")];

struct Parcel {
    corner: Xy,
    block: [usize; 2],
}

/// Anticlockwise and closed.
fn rectangle([x, y]: Xy, [width, height]: Xy) -> Vec<Xy> {
    vec![[x, y], [x + width, y], [x + width, y + height], [x, y + height], [x, y]]
}

fn polygon(rings: &[Vec<Xy>]) -> String {
    let ring = |ring: &Vec<Xy>| ring.iter().map(|[x, y]| format!("{x:.2} {y:.2}")).collect::<Vec<_>>().join(",");
    format!("POLYGON (({}))", rings.iter().map(ring).collect::<Vec<_>>().join("),("))
}

fn text(value: impl Into<String>) -> FieldValue {
    FieldValue::StringValue(value.into())
}

/// Fields are given by name and width, and take their type from the first row.
fn write_layer(path: &Path, fields: &[(&str, i32)], rows: impl Iterator<Item = Row>) -> Result {
    let (is_tab, mut rows) = (path.extension().is_some_and(|it| it == "tab"), rows.peekable());
    let driver = gdal::DriverManager::get_driver_by_name(if is_tab { "MapInfo File" } else { "ESRI Shapefile" })?;
    let mut dataset = driver.create_vector_only(path)?;
    let options: &[&str] = if is_tab { &[] } else { &["ENCODING=UTF-8", "DBF_DATE_LAST_UPDATE=2000-01-01"] };
    let (srs, ty) = (SpatialRef::from_epsg(EPSG)?, OGRwkbGeometryType::wkbUnknown);
    let layer = dataset.create_layer(LayerOptions { name: "layer", srs: Some(&srs), ty, options: Some(options) })?;
    for ((name, width), value) in fields.iter().zip(&rows.peek().ok_or("the town is too small")?.1) {
        let field = FieldDefn::new(name, value.ogr_field_type())?;
        field.set_width(*width);
        field.set_precision(if value.ogr_field_type() == OGRFieldType::OFTReal { 2 } else { 0 });
        field.add_to_layer(&layer)?;
    }
    for (wkt, values) in rows {
        let mut feature = Feature::new(layer.defn())?;
        feature.set_geometry(Geometry::from_wkt(&wkt)?)?;
        values.iter().enumerate().try_for_each(|(at, value)| feature.set_field(at, value))?;
        feature.create(&layer)?;
    }
    Ok(dataset.close()?)
}

/// Zones of two by two blocks. Some are missing, some reach into their neighbour, and some have a hole.
fn zones(blocks: usize, random: &mut Rng) -> Vec<Row> {
    let side = blocks.div_ceil(2);
    let zone = |number: usize| {
        let corner =
            [0, 1].map(|axis| ORIGIN[axis] - 10.0 + 2.0 * BLOCK[axis] * [number % side, number / side][axis] as f64);
        let overreach = if number % 7 == 1 { 22.0 } else { 0.0 };
        let mut rings = vec![rectangle(corner, [2.0 * BLOCK[0] + overreach, 2.0 * BLOCK[1]])];
        rings.extend((number % 5 == 3).then(|| rectangle(corner.map(|at| at + 30.0), [40.0, 50.0])));
        let (code, category) = CATEGORIES[random.usize(..CATEGORIES.len())];
        (
            polygon(&rings),
            vec![FieldValue::IntegerValue(number as i32 + 1), text(format!("{code}-{}", number + 1)), text(category)],
        )
    };
    (0..side * side).filter(|number| number % 11 != 5).map(zone).collect()
}

/// Most parcels have one address, some none, and some two.
fn addresses(parcels: &[Parcel], random: &mut Rng) -> Vec<Row> {
    let mut rows = Vec::new();
    for (number, Parcel { corner, block: [column, row] }) in parcels.iter().enumerate() {
        for _ in 0..[0, 2, 2, 1].get(random.usize(..20)).copied().unwrap_or(1) {
            let [x, y] = [0, 1].map(|axis| corner[axis] + PARCEL[axis] * (0.4 + 0.2 * random.f64()));
            let postal_code =
                format!("V{}{}{}K{}", column / 4 % 10, ["A", "B", "C"][row / 3 % 3], column % 10, row % 10);
            let civic = text(format!("{:04}", (100 * column + number % 10) % 10_000));
            let values =
                vec![FieldValue::IntegerValue(rows.len() as i32 + 1), civic, text(STREETS[row % 6]), text(postal_code)];
            rows.push((format!("POINT ({x:.2} {y:.2})"), values));
        }
    }
    rows
}

/// A building on each parcel. Of every 160, one crosses itself, one is not closed, one lacks a node, and one has a courtyard.
fn write_buildings(path: &Path, parcels: &[Parcel], random: &mut Rng) -> Result {
    let mut degrees = SpatialRef::from_epsg(4326)?;
    degrees.set_axis_mapping_strategy(AxisMappingStrategy::TraditionalGisOrder);
    let to_degrees = CoordTransform::new(&SpatialRef::from_epsg(EPSG)?, &degrees)?;
    let (mut out, mut ways, mut relations, mut nodes) =
        (BufWriter::new(File::create(path)?), String::new(), String::new(), 0);
    writeln!(
        out,
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<osm version=\"0.6\" generator=\"tilework generate_town\">"
    )?;
    let mut add_ring = |corner: Xy, size: Xy| -> Result<Vec<usize>> {
        for [x, y] in &rectangle(corner, size)[..4] {
            let (mut lon, mut lat) = ([*x], [*y]);
            to_degrees.transform_coords(&mut lon, &mut lat, &mut [])?;
            nodes += 1;
            writeln!(out, "<node id=\"{nodes}\" lat=\"{:.7}\" lon=\"{:.7}\"/>", lat[0], lon[0])?;
        }
        Ok(vec![nodes - 3, nodes - 2, nodes - 1, nodes, nodes - 3])
    };
    let mut add_way = |id: usize, ring: &[usize], tags: &str| {
        ways += &format!(
            "<way id=\"{id}\">{}{tags}</way>\n",
            ring.iter().map(|it| format!("<nd ref=\"{it}\"/>")).collect::<String>()
        );
    };
    for (id, parcel) in (1..).zip(parcels) {
        let margin = 2.0 + 4.0 * random.f64();
        let mut ring = add_ring(parcel.corner.map(|at| at + margin), PARCEL.map(|length| length - 2.0 * margin))?;
        let tags = format!("<tag k=\"building\" v=\"{}\"/>", ["yes", "house", "apartments"][random.usize(..3)]);
        match id % 160 {
            17 => ring.swap(1, 2),
            57 => drop(ring.pop()),
            97 => ring[2] = 1 << 40,
            137 => {
                let courtyard = parcels.len() + id;
                add_way(courtyard, &add_ring(parcel.corner.map(|at| at + 8.0), [4.0, 4.0])?, "");
                let members = format!(
                    "<member type=\"way\" ref=\"{id}\" role=\"outer\"/><member type=\"way\" ref=\"{courtyard}\" role=\"inner\"/>"
                );
                relations +=
                    &format!("<relation id=\"{id}\">{members}<tag k=\"type\" v=\"multipolygon\"/>{tags}</relation>\n");
            }
            _ => {}
        }
        add_way(id, &ring, if id % 160 == 137 { "" } else { &tags });
    }
    writeln!(out, "{ways}{relations}</osm>")?;
    Ok(out.flush()?)
}

fn main() -> Result {
    let argument = |number: usize| std::env::args().nth(number);
    let folder = argument(1).ok_or("usage: generate_town FOLDER [BLOCKS_A_SIDE] [SEED]")?;
    let (blocks, seed): (usize, u64) =
        (argument(2).map_or(Ok(6), |it| it.parse())?, argument(3).map_or(Ok(1), |it| it.parse())?);
    let (folder, random) = (Path::new(&folder), &mut Rng::with_seed(seed));
    std::fs::create_dir_all(folder)?;

    let parcel = |number: usize| {
        let (block, lot) = ([number / 10 % blocks, number / 10 / blocks], [number % 5, number % 10 / 5]);
        Parcel {
            corner: [0, 1].map(|it| ORIGIN[it] + BLOCK[it] * block[it] as f64 + PARCEL[it] * lot[it] as f64),
            block,
        }
    };
    let parcels: Vec<Parcel> = (0..10 * blocks * blocks).map(parcel).collect();
    write_layer(
        &folder.join("zones.tab"),
        &[("ZONE_ID", 0), ("ZONE_NAME", 12), ("CATEGORY", 20)],
        zones(blocks, random).into_iter(),
    )?;
    let fields = [("ADDR_ID", 9), ("CIVIC_NO", 6), ("STREET", 30), ("POSTALCODE", 6)];
    write_layer(&folder.join("addresses.shp"), &fields, addresses(&parcels, random).into_iter())?;
    write_buildings(&folder.join("buildings.osm"), &parcels, random)?;
    let row = |(id, parcel): (i32, &Parcel)| {
        let (folio, value) =
            (format!("{:09}", random.u32(..1_000_000_000)), f64::from(random.u32(10_000_000..500_000_000)) / 100.0);
        (
            polygon(&[rectangle(parcel.corner, PARCEL)]),
            vec![FieldValue::IntegerValue(id), text(folio), FieldValue::RealValue(value)],
        )
    };
    write_layer(
        &folder.join("parcels.shp"),
        &[("PARCEL_ID", 9), ("FOLIO", 9), ("LAND_VALUE", 12)],
        (1..).zip(&parcels).map(row),
    )
}
