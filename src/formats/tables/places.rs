//! Which columns hold the geometry, and what they hold.

use std::borrow::Cow;

use super::rows::{Origin, Row};
use super::values::{Marks, Numeral};
use crate::error::{Error, Result};
use crate::feature::{Crs, Faults};
use crate::formats::ogr::read_wkb;
use crate::geometry::wkb::Unread;
use crate::geometry::{Bounds, Dimensions, Geometries, GeometryBuilder, GeometryType, Kind, Role, Xy, wkt};
use crate::notes::Notes;

const WKT_NAMES: [&str; 8] = ["wkt", "wktgeom", "geomwkt", "geometrywkt", "geometry", "geom", "thegeom", "shape"];
const LONGITUDES: [&str; 6] = ["longitude", "lon", "lng", "long", "decimallongitude", "longitudedeg"];
const LATITUDES: [&str; 4] = ["latitude", "lat", "decimallatitude", "latitudedeg"];
const XS: [&str; 6] = ["x", "xcoord", "xcoordinate", "coordx", "pointx", "easting"];
const YS: [&str; 6] = ["y", "ycoord", "ycoordinate", "coordy", "pointy", "northing"];

/// The first column with the first of `usual` that any has, whatever its case and punctuation, or a unit in brackets.
fn named(names: &[impl AsRef<str>], usual: &[&str]) -> Option<usize> {
    let letters = |name: &str| -> String {
        name.chars().take_while(|it| !"([".contains(*it)).filter(|it| it.is_alphanumeric()).collect()
    };
    let names: Vec<String> = names.iter().map(|name| letters(name.as_ref())).collect();
    usual.iter().find_map(|usual| names.iter().position(|name| name.eq_ignore_ascii_case(usual)))
}

pub fn usual_pair(names: &[impl AsRef<str>], degrees_first: bool) -> Option<[usize; 2]> {
    let pair = |xs, ys| Some([named(names, xs)?, named(names, ys)?]);
    let (degrees, plain) = (pair(&LONGITUDES, &LATITUDES), pair(&XS, &YS));
    if degrees_first { degrees.or(plain) } else { plain.or(degrees) }
}

/// Whether these are the names of longitude and latitude, in either order.
pub fn means_degrees(names: [&str; 2]) -> bool {
    named(&names, &LONGITUDES).is_some() && named(&names, &LATITUDES).is_some()
}

/// "shape" and "geometry" may be anything, so there the values decide.
pub fn usual_wkt(names: &[String], rows: &[Row<'_>]) -> Option<usize> {
    let holds_wkt = |at: &usize| rows.iter().any(|row| wkt::peek(row.get(*at)).is_some());
    let is_unused = |at: &usize| rows.iter().all(|row| row.get(*at).trim().is_empty());
    let by_values = WKT_NAMES.iter().filter_map(|name| named(names, &[name])).find(holds_wkt);
    named(names, &WKT_NAMES[..1]).filter(is_unused).or(by_values)
}

/// A number with either decimal mark. Where the mark is given, the other may set off thousands.
pub fn ordinate(value: &str, decimal: Option<u8>) -> Option<f64> {
    let mut value = Cow::Borrowed(value.trim().trim_end_matches('°'));
    if let Some(other) = decimal.map(|mark| if mark == b'.' { ',' } else { '.' }).filter(|it| value.contains(*it)) {
        let is_group = |rest: &str| rest.bytes().take_while(u8::is_ascii_digit).count() == 3;
        value = value.split(other).skip(1).all(is_group).then(|| value.replace(other, ""))?.into();
    }
    let respelled = || value.replace(',', ".").replace('\u{2212}', "-").parse();
    value.parse().or_else(|_| respelled()).ok().filter(|number: &f64| number.is_finite())
}

pub fn is_on_earth([longitude, latitude]: Xy) -> bool {
    longitude.abs() <= 360.0 && latitude.abs() <= 90.0
}

#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    Nowhere,
    Wkt(usize),
    Pair([usize; 2]),
}

/// Reads a table's geometry, once to survey it and once to keep it.
pub struct Places {
    pub place: Place,
    pub marks: Marks,
    pub in_degrees: bool,
}

#[derive(Default)]
pub struct Findings {
    pub geometry: GeometryType,
    pub extent: Option<Bounds>,
    srid: Option<u32>,
    /// The first pair with digits that is not a place, and its line.
    unusable: Option<(usize, String)>,
    /// For the point and the comma: the first value where it may set off thousands, and whether in any it cannot.
    doubts: [(Option<(usize, String)>, bool); 2],
}

impl Findings {
    pub fn crs(&self) -> Option<Crs> {
        self.srid.map(|code| Crs::declared(&format!("EPSG:{code}")))
    }
}

impl Places {
    fn point(&self, row: Row<'_>, columns: [usize; 2]) -> Option<Xy> {
        let read = |at| ordinate(row.get(at), self.marks.given.filter(|_| row.origin(at) != Origin::Value));
        Some([read(columns[0])?, read(columns[1])?]).filter(|xy| !self.in_degrees || is_on_earth(*xy))
    }

    pub fn survey(&self, row: Row<'_>, found: &mut Findings) -> Result<()> {
        match self.place {
            Place::Nowhere => {}
            Place::Wkt(at) => {
                found.geometry = found.geometry.union(wkt::peek(row.get(at)).unwrap_or_default());
                if let (Some(srid @ 1..), _) = wkt::split_srid(row.get(at))
                    && let first = *found.srid.get_or_insert(srid)
                    && first != srid
                {
                    return Err(Error::failed(format!(
                        "line {} has SRID {srid}, and an earlier one {first}",
                        row.line
                    ))
                    .help("a layer has one coordinate system: split the file by SRID"));
                }
            }
            Place::Pair(columns) => {
                let values = columns.map(|at| row.get(at).trim());
                match self.point(row, columns) {
                    Some(xy) => found.extent = Some(found.extent.unwrap_or(Bounds::EMPTY).union(Bounds::at(xy))),
                    None if values.iter().all(|it| it.bytes().any(|it| it.is_ascii_digit())) => {
                        found.unusable.get_or_insert_with(|| (row.line, values.join("\", \"")));
                    }
                    None => {}
                }
                for (_, value) in columns.into_iter().zip(values).filter(|(at, _)| row.origin(*at) != Origin::Value) {
                    let Some(numeral) = Numeral::of(value).filter(|it| it.mark.is_some()) else { continue };
                    let (doubt, is_certain) = &mut found.doubts[usize::from(numeral.mark == Some(b','))];
                    *is_certain |= !numeral.may_be_grouped();
                    doubt.get_or_insert_with(|| (row.line, value.to_owned()));
                }
            }
        }
        Ok(())
    }

    /// Fails where coordinates could be read in two ways, or in none.
    pub fn check(&self, found: &Findings) -> Result<()> {
        const NAME_MARK: &str = "give the decimal mark with decimal = \".\" or \",\" (flag: --decimal)";
        // No longitude is in the thousands.
        for at in (0..2).filter(|_| self.marks.given.is_none() && !self.in_degrees) {
            if let (Some((line, value)), false) = &found.doubts[at]
                && (b".,"[at] != self.marks.usual() || found.doubts[1 - at].1)
            {
                let message = format!("line {line}: the coordinate {value} could have decimals or thousands");
                return Err(Error::failed(message).help(NAME_MARK));
            }
        }
        let (Some((line, values)), None) = (&found.unusable, found.extent) else { return Ok(()) };
        let (wanted, remedy) = match self.in_degrees {
            true => (
                "a longitude and a latitude in decimal degrees",
                "name the columns with x and y, or the system with crs",
            ),
            false => ("two numbers", NAME_MARK),
        };
        Err(Error::failed(format!(
            "no row has usable coordinates: line {line} has \"{values}\", which are not {wanted}"
        ))
        .help(format!("{remedy}; wkt = \"\" reads the table without geometry")))
    }

    pub fn decode(&self, rows: &[Row<'_>], faults: &mut Faults, notes: &Notes) -> Geometries {
        let (mut builder, mut unplaced) = (GeometryBuilder::with_capacity(rows.len(), rows.len()), 0);
        for (number, row) in rows.iter().enumerate() {
            let point = if let Place::Pair(columns) = self.place { self.point(*row, columns) } else { None };
            match (self.place, point) {
                (_, Some(xy)) => {
                    builder.extend_xy([xy]);
                    builder.end_path(Role::Point);
                    builder.end_geometry(Kind::Point, Dimensions::XY);
                }
                (Place::Wkt(at), _) if !row.get(at).trim().is_empty() => {
                    if let Err(error) = read_wkt(row.get(at), &mut builder, notes) {
                        faults.add(number, format!("line {}: {error}", row.line));
                        builder.push_null();
                    }
                }
                _ => {
                    unplaced += usize::from(self.place != Place::Nowhere);
                    builder.push_null();
                }
            }
        }
        notes.count("no usable coordinates, so kept without geometry", unplaced);
        builder.finish()
    }
}

/// Curves and surface meshes go through GDAL.
fn read_wkt(text: &str, into: &mut GeometryBuilder, notes: &Notes) -> Result<()> {
    match wkt::read(text, into) {
        Ok(()) => Ok(()),
        Err(Unread::Damaged(error)) => Err(error),
        Err(Unread::NotPlain) => {
            let geometry = gdal::vector::Geometry::from_wkt(wkt::split_srid(text).1);
            read_wkb(&geometry.map_err(|_| Error::failed("the WKT geometry is damaged"))?.iso_wkb()?, into, notes)
        }
    }
}
