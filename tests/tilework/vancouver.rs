//! Real data with known answers.

use crate::support::*;

fn addresses() -> String {
    format!("'{}#PostalAddress'", shared("vancouver/Addresses.gdb"))
}

#[test]
#[ignore = "needs ../shared/data"]
fn addresses_get_the_zones_that_geos_finds() {
    let (sandbox, zones) = (Sandbox::new(), shared("vancouver/Zones.tab"));
    let said = sandbox.run(&format!("overlay {} {zones} out.shp", addresses()));
    assert!(!said.contains("reprojected"), "{said}");
    let (out, areas) = (sandbox.read("out.shp"), sandbox.read(&zones));
    assert_eq!(out.rows.len(), 13_597);
    assert_eq!(out.geometries, sandbox.read(&addresses().replace('\'', "")).geometries);

    let boxed: Vec<_> =
        areas.geometries.iter().flatten().map(|area| (area, area.envelope())).zip(areas.column("ZoneName")).collect();
    for ((point, zone), count) in
        out.geometries.iter().flatten().zip(out.column("ZoneName")).zip(out.column("_overlaps"))
    {
        let (x, y, _) = point.get_point(0);
        let near =
            boxed.iter().filter(|((_, it), _)| (it.MinX..=it.MaxX).contains(&x) && (it.MinY..=it.MaxY).contains(&y));
        let by_geos: Vec<&str> = near.filter(|((area, _), _)| area.intersects(point)).map(|(_, name)| *name).collect();
        assert_eq!((zone, count), (*by_geos.first().unwrap_or(&"NULL"), &*by_geos.len().to_string()));
    }

    let settings = format!("--set addresses={} --set zones={zones} --set output=piped.shp", addresses());
    sandbox.run(&format!("run {} {settings} --tiles 5x5", project("examples/address-to-zone.toml")));
    assert!(
        ["shp", "dbf"].iter().all(|it| sandbox.bytes(&format!("out.{it}")) == sandbox.bytes(&format!("piped.{it}")))
    );
}

#[test]
#[ignore = "needs ../shared/data"]
fn garbage_zones_hold_their_published_numbers_of_addresses() {
    let (sandbox, zones) = (Sandbox::new(), shared("vancouver/CommunityMap.gdb#GarbageSchedule"));
    let said = sandbox.run(&format!("overlay {} '{zones}' points.shp", addresses()));
    assert_says(&said, &["12,126 points matched", "1,471 unmatched"]);
    assert_eq!(sandbox.read("points.shp").column("_overlaps").iter().filter(|count| **count == "0").count(), 1471);
    sandbox.run(&format!("overlay {} '{zones}' areas.shp --keep areas", addresses()));
    let areas = sandbox.read("areas.shp");
    assert_eq!(areas.rows.len(), 6);
    assert_eq!(areas.column("_overlaps"), areas.column("NumAddress"));
}

#[test]
#[ignore = "needs ../shared/data"]
fn a_geodatabase_with_several_layers_asks_for_one() {
    let (sandbox, map) = (Sandbox::new(), shared("vancouver/CommunityMap.gdb"));
    sandbox.fails(&format!("convert {map} out.shp"), 2, &["GarbageSchedule", "name one"]);
    sandbox.fails(&format!("convert '{map}#GarbageShedule' out.shp"), 2, &["did you mean \"GarbageSchedule\""]);
    assert_says(
        &sandbox.run(&format!("info {map}")),
        &["#GarbageSchedule\n  features  6\n  geometry  areas", "EPSG:26910"],
    );
}
