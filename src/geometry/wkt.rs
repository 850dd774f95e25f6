//! Well-known text, straight to and from flat coordinates.
//!
//! Reads ISO and PostGIS (EWKT) spellings in any letter case; writes ISO, with the fewest digits that read back exactly.

use std::io::Write;
use std::iter::Peekable;

use super::wkb::Unread;
use super::{Dimensions, Geometry, GeometryBuilder, GeometryType, Kind, Path, Role};
use crate::error::{Error, Result};

const DEEPEST_NESTING: usize = 32;
/// By WKB number, from 1. Only the first seven are plain.
const NAMES: [&str; 15] = [
    "POINT",
    "LINESTRING",
    "POLYGON",
    "MULTIPOINT",
    "MULTILINESTRING",
    "MULTIPOLYGON",
    "GEOMETRYCOLLECTION",
    "CIRCULARSTRING",
    "COMPOUNDCURVE",
    "CURVEPOLYGON",
    "MULTICURVE",
    "MULTISURFACE",
    "POLYHEDRALSURFACE",
    "TIN",
    "TRIANGLE",
];

/// Takes `SRID=4326;` off the front.
pub fn split_srid(text: &str) -> (Option<u32>, &str) {
    let split = || {
        let (word, rest) = text.trim_start().split_at_checked(5)?;
        let (code, rest) = word.eq_ignore_ascii_case("SRID=").then(|| rest.split_once(';'))??;
        Some((Some(code.trim().parse().ok()?), rest))
    };
    split().unwrap_or((None, text))
}

/// What [`read`] may make of a text, judged by its start. Nothing if it does not start as WKT does.
pub fn peek(text: &str) -> Option<GeometryType> {
    let mut text = Text(split_srid(text).1.as_bytes());
    let (kind, tagged) = text.header().ok()?;
    if !text.0.trim_ascii_start().starts_with(b"(") && !text.takes_word("EMPTY") {
        return None;
    }
    let Some(kind) = kind.filter(|kind| *kind != Kind::GeometryCollection) else {
        return Some(GeometryType::any(Dimensions::XYZM));
    };
    while text.takes(b'(') || text.takes(b',') || text.takes_word("EMPTY") {}
    let dimensions = tagged.unwrap_or_else(|| untagged(text.coordinate().1));
    Some(GeometryType::of(&[kind], dimensions))
}

/// Adds one geometry to `into`, or nothing.
pub fn read(text: &str, into: &mut GeometryBuilder) -> Result<(), Unread> {
    let mut reader = Reader { text: Text(split_srid(text).1.as_bytes()), own: None, seen: Dimensions::XY, into };
    let kind = reader.geometry(None, 0).and_then(|kind| match reader.text.0.trim_ascii() {
        [] => Ok(kind),
        _ => Err(reader.text.lacks("its end").into()),
    });
    let dimensions = reader.seen;
    kind.map(|kind| into.end_geometry(kind, dimensions)).inspect_err(|_| into.abandon_geometry())
}

fn untagged(ordinates: usize) -> Dimensions {
    Dimensions { z: ordinates > 2, m: ordinates > 3 }
}

struct Text<'a>(&'a [u8]);

impl Text<'_> {
    fn lacks(&self, what: &str) -> Error {
        Error::failed(match self.0.trim_ascii() {
            [] => "the WKT geometry is cut short".to_owned(),
            rest => format!("the WKT geometry needs {what} at \"{}\"", rest[..rest.len().min(20)].escape_ascii()),
        })
    }

    #[inline]
    fn takes(&mut self, mark: u8) -> bool {
        self.0 = self.0.trim_ascii_start();
        self.0.strip_prefix(&[mark]).map(|rest| self.0 = rest).is_some()
    }

    fn takes_word(&mut self, word: &str) -> bool {
        let split = self.0.trim_ascii_start().split_at_checked(word.len());
        split.filter(|(start, _)| start.eq_ignore_ascii_case(word.as_bytes())).map(|(_, rest)| self.0 = rest).is_some()
    }

    /// The kind, if it is plain, and the dimensions, if they are stated.
    fn header(&mut self) -> Result<(Option<Kind>, Option<Dimensions>)> {
        let at = NAMES.iter().position(|name| self.takes_word(name)).ok_or_else(|| self.lacks("a type"))?;
        let dimensions = Dimensions { z: self.takes_word("Z"), m: self.takes_word("M") };
        Ok((Kind::ALL.get(at + 1).copied(), Some(dimensions).filter(|it| *it != Dimensions::XY)))
    }

    /// The ordinates, and how many there are.
    #[inline]
    fn coordinate(&mut self) -> ([f64; 4], usize) {
        let mut ordinates = [0.0; 4];
        for (at, ordinate) in ordinates.iter_mut().enumerate() {
            let rest = self.0.trim_ascii_start();
            let is_apart = at == 0 || rest.len() < self.0.len();
            let Some(Ok((number, length @ 1..))) = is_apart.then(|| lexical_core::parse_partial(rest)) else {
                return (ordinates, at);
            };
            (*ordinate, self.0) = (number, &rest[length..]);
        }
        (ordinates, 4)
    }
}

struct Reader<'a> {
    text: Text<'a>,
    /// Of the member being read, once they are known.
    own: Option<Dimensions>,
    seen: Dimensions,
    into: &'a mut GeometryBuilder,
}

impl Reader<'_> {
    fn geometry(&mut self, inherited: Option<Dimensions>, depth: usize) -> Result<Kind, Unread> {
        let (kind, tagged) = self.text.header()?;
        let (kind, tagged) = (kind.ok_or(Unread::NotPlain)?, tagged.or(inherited));
        self.own = tagged;
        let is_nested = depth > 0 && kind as u8 >= Kind::MultiPoint as u8;
        if is_nested {
            self.into.end_path(Role::Open(kind));
        }
        match kind {
            Kind::Point => self.path(Role::Point),
            Kind::LineString => self.path(Role::Line),
            Kind::Polygon => self.polygon(),
            Kind::MultiPoint => self.list(Self::member_point).map(drop),
            Kind::MultiLineString => self.list(|reader| reader.path(Role::Line)).map(drop),
            Kind::MultiPolygon => self.list(Self::polygon).map(drop),
            _ if depth == DEEPEST_NESTING => {
                Err(Error::failed(format!("collections are nested over {DEEPEST_NESTING} deep")).into())
            }
            _ => self.list(|reader| reader.geometry(tagged, depth + 1).map(drop)).map(drop),
        }?;
        if is_nested {
            self.into.end_path(Role::Close);
        }
        self.seen = self.seen.union(self.own.or(tagged).unwrap_or_default());
        Ok(kind)
    }

    /// `EMPTY`, or items in brackets. Gives their number.
    #[inline]
    fn list(&mut self, mut item: impl FnMut(&mut Self) -> Result<(), Unread>) -> Result<usize, Unread> {
        if !self.text.takes(b'(') {
            return if self.text.takes_word("EMPTY") { Ok(0) } else { Err(self.text.lacks("\"(\"").into()) };
        }
        let mut count = 0;
        while count == 0 || self.text.takes(b',') {
            item(self)?;
            count += 1;
        }
        if self.text.takes(b')') { Ok(count) } else { Err(self.text.lacks("\",\" or \")\"").into()) }
    }

    fn polygon(&mut self) -> Result<(), Unread> {
        let mut role = Role::Shell;
        if self.list(|reader| reader.path(std::mem::replace(&mut role, Role::Hole)))? == 0 {
            self.into.end_path(Role::Shell);
        }
        Ok(())
    }

    /// With or without its own brackets.
    fn member_point(&mut self) -> Result<(), Unread> {
        if matches!(self.text.0.trim_ascii_start().first(), Some(b'(' | b'E' | b'e')) {
            return self.path(Role::Point);
        }
        self.coordinate().map(|()| self.into.end_path(Role::Point))
    }

    fn path(&mut self, role: Role) -> Result<(), Unread> {
        if self.list(Self::coordinate)? > 1 && role == Role::Point {
            return Err(Error::failed("a WKT point has several coordinates").into());
        }
        self.into.end_path(role);
        Ok(())
    }

    #[inline]
    fn coordinate(&mut self) -> Result<(), Unread> {
        let (ordinates, count) = self.text.coordinate();
        let dimensions = *self.own.get_or_insert(untagged(count));
        if count != dimensions.count() {
            return Err(self.text.lacks(&format!("a coordinate of {} numbers", dimensions.count())).into());
        }
        self.into.extend_xy([[ordinates[0], ordinates[1]]]);
        if dimensions.z {
            self.into.set_z([ordinates[2]].into_iter());
        }
        if dimensions.m {
            self.into.set_m([ordinates[count - 1]].into_iter());
        }
        Ok(())
    }
}

/// Appends the fewest digits that read back as `number`, with an exponent only where it is extreme.
#[inline]
pub fn write_number(number: f64, out: &mut Vec<u8>) {
    if (1e-20..1e-5).contains(&number.abs()) {
        return write!(out, "{number}").expect("memory takes any text");
    }
    let mut buffer = ryu::Buffer::new();
    let digits = buffer.format(number).as_bytes();
    out.extend_from_slice(digits.strip_suffix(b".0").unwrap_or(digits));
}

/// Appends a geometry; nothing for null.
pub fn write(geometry: Geometry<'_>, out: &mut Vec<u8>) {
    if geometry.kind() != Kind::Null {
        Writer { out, dimensions: geometry.dimensions(), paths: geometry.paths().peekable() }.geometry(geometry.kind());
    }
}

struct Writer<'a, P: Iterator> {
    out: &'a mut Vec<u8>,
    dimensions: Dimensions,
    paths: Peekable<P>,
}

impl<'a, P: Iterator<Item = Path<'a>>> Writer<'_, P> {
    fn geometry(&mut self, kind: Kind) {
        let tag = [" ", " Z ", " M ", " ZM "][usize::from(self.dimensions.z) + 2 * usize::from(self.dimensions.m)];
        self.out.extend_from_slice(NAMES[kind as usize - 1].as_bytes());
        self.out.extend_from_slice(tag.as_bytes());
        if (kind as u8) < Kind::MultiPoint as u8 {
            return self.part();
        }
        let mut mark = b'(';
        while let Some(role) = self.paths.peek().map(|path| path.role).filter(|role| *role != Role::Close) {
            self.out.push(std::mem::replace(&mut mark, b','));
            match (role, role.family()) {
                (Role::Open(member), _) => {
                    self.paths.next();
                    self.geometry(member);
                    self.paths.next();
                }
                (_, Some(family)) if kind == Kind::GeometryCollection => self.geometry(family.single()),
                _ => self.part(),
            }
        }
        self.out.extend_from_slice(if mark == b'(' { b"EMPTY" } else { b")" });
    }

    /// A point, a line or a polygon, without its name.
    fn part(&mut self) {
        let Some(path) = self.paths.next() else { return self.out.extend_from_slice(b"EMPTY") };
        if path.role.family() != Role::Shell.family() || path.xy.is_empty() {
            return self.path(path);
        }
        self.out.push(b'(');
        self.path(path);
        while let Some(hole) = self.paths.next_if(|path| path.role == Role::Hole) {
            self.out.push(b',');
            self.path(hole);
        }
        self.out.push(b')');
    }

    fn path(&mut self, path: Path<'_>) {
        for (at, [x, y]) in path.xy.iter().enumerate() {
            self.out.push(if at == 0 { b'(' } else { b',' });
            write_number(*x, self.out);
            for ordinate in [Some(*y), path.z.map(|z| z[at]), path.m.map(|m| m[at])].into_iter().flatten() {
                self.out.push(b' ');
                write_number(ordinate, self.out);
            }
        }
        self.out.extend_from_slice(if path.xy.is_empty() { b"EMPTY" } else { b")" });
    }
}

#[cfg(test)]
mod tests {
    use super::super::testing::{SAMPLES, to_wkt};
    use super::*;

    /// As we write it and as GDAL does. What `peek` promised is checked on the way.
    fn rewritten(text: &str) -> Option<[String; 2]> {
        let (mut builder, mut out) = (GeometryBuilder::default(), Vec::new());
        read(text, &mut builder).ok()?;
        let (column, promised) = (builder.finish(), peek(text).unwrap());
        assert_eq!(promised.union(column.geometry_type()), promised, "{text}");
        write(column.get(0), &mut out);
        Some([String::from_utf8(out).unwrap(), to_wkt(&column).remove(0)])
    }

    #[test]
    fn every_kind_and_spelling_is_read_and_written() {
        SAMPLES.iter().for_each(|text| assert_eq!(rewritten(text).unwrap(), [*text; 2]));
        for (text, iso) in [
            ("SRID=4326;pointm(1 2 3)", "POINT M (1 2 3)"),
            (" MultiPoint( 1 2 3 , EMPTY ) ", "MULTIPOINT Z ((1 2 3),EMPTY)"),
            ("POINT(0.30000000000000004 +1E-7)", "POINT (0.30000000000000004 0.0000001)"),
        ] {
            assert_eq!(rewritten(text).unwrap()[0], iso);
        }
    }

    #[test]
    fn damaged_text_is_refused_or_read_as_something_that_survives() {
        let deep = "GEOMETRYCOLLECTION (".repeat(100_000);
        for text in ["POINT (1)", "POINT (1,5 2,5)", "POINT (1.2.3)", "POINT (1 2) x", "LINESTRING (1 2,3 4 5)", &deep]
        {
            assert_eq!(rewritten(text), None);
        }
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let mut text = SAMPLES[random.usize(..SAMPLES.len())].to_owned();
            let at = random.usize(..text.len());
            text.replace_range(at..=at, random.choice(["", " ", "(", ")", ",", "7", "é", "-"]).unwrap());
            if let Some([once, _]) = rewritten(&text) {
                assert_eq!(rewritten(&once).unwrap()[0], once);
            }
        }
    }
}
