//! The type of a geometry or geography column, and geometries as EWKB that fits it.

use std::fmt;

use crate::geometry::{Dimensions, Family, Geometry, GeometryType, Kind, Path, Role, wkb};

const EWKB_SRID: u32 = 1 << 29;

#[derive(Clone, Copy, Default, PartialEq)]
pub struct GeometryColumn {
    pub is_geography: bool,
    /// Nothing where it takes any.
    pub kind: Option<Kind>,
    /// Nothing where it takes any. Only a column that declares nothing at all does.
    pub dimensions: Option<Dimensions>,
    pub srid: i32,
}

impl GeometryColumn {
    /// From a type such as `geometry(PointZ,4326)`.
    pub fn parse(sql_type: &str) -> Option<Self> {
        let mut words = sql_type.trim_end_matches(')').split(['(', ',']);
        let name = words.next()?.rsplit('.').next().filter(|name| matches!(*name, "geometry" | "geography"))?;
        let (shape, srid) = (words.next(), words.next().map_or(Some(0), |it| it.parse().ok())?);
        let is_named = |kind: &Kind| shape.map(|it| it.trim_end_matches(['Z', 'M'])) == Some(&format!("{kind:?}"));
        let dimensions = |it: &str| Dimensions { z: it.trim_end_matches('M').ends_with('Z'), m: it.ends_with('M') };
        let kind = Kind::ALL.into_iter().find(is_named);
        Some(Self { is_geography: name == "geography", kind, dimensions: shape.map(dimensions), srid })
    }

    /// The narrowest column for these geometries, but multi-part for lines and areas, so that later ones fit too.
    pub fn kind_for(geometry: GeometryType) -> Option<Kind> {
        match geometry.families().collect::<Vec<_>>()[..] {
            [Family::Point] if !geometry.allows(Kind::MultiPoint) => Some(Kind::Point),
            [family] => Some(family.multi()),
            _ => None,
        }
    }

    pub fn geometry_type(self) -> GeometryType {
        let dimensions = self.dimensions.unwrap_or(Dimensions::XYZM);
        self.kind.map_or(GeometryType::any(dimensions), |kind| GeometryType::of(&[kind], dimensions))
    }

    /// The kind that `geometry` is stored as, or why it cannot be. Its dimensions are not looked at.
    pub fn fit(self, geometry: Geometry<'_>) -> Result<Kind, String> {
        let (own, kind) = (geometry.kind(), self.kind.unwrap_or(geometry.kind()));
        let is_one_part = || geometry.paths().filter(|path| path.role != Role::Hole).count() == 1;
        let fits = own == kind
            || geometry.is_empty()
            || Family::ALL.into_iter().any(|it| match (own, kind) {
                pair if pair == (it.single(), it.multi()) => true,
                pair => pair == (it.multi(), it.single()) && is_one_part(),
            });
        if !fits {
            return Err(format!("a {own:?} does not fit a column of {self}"));
        }
        let is_refused = |path: Path<'_>| match (path.role, path.xy) {
            (Role::Line, [_]) => true,
            (Role::Shell | Role::Hole, ring @ [first, ..]) => ring.len() < 4 || ring.last() != Some(first),
            _ => false,
        };
        if geometry.paths().any(is_refused) {
            return Err("PostGIS takes no line of one point, and no ring that is open or has under four".into());
        }
        // PostGIS would move such a point without an error.
        if self.is_geography && geometry.xy().iter().any(|[x, y]| x.abs() > 180.0 || y.abs() > 90.0) {
            return Err("a geography ends at longitude 180 and latitude 90".into());
        }
        Ok(kind)
    }

    /// PostGIS reads ISO's codes for Z and M beside its own flag for the SRID.
    pub fn write(self, geometry: Geometry<'_>, kind: Kind, out: &mut Vec<u8>) {
        let dimensions = self.dimensions.unwrap_or(geometry.dimensions());
        let code = kind as u32 + 1000 * u32::from(dimensions.z) + 2000 * u32::from(dimensions.m);
        let start = out.len();
        out.extend_from_slice(&[0; 4]);
        if kind == geometry.kind() || !geometry.is_empty() {
            wkb::write_as(geometry, kind, dimensions, out);
        } else if kind == Kind::Point {
            out.extend([0; 5].into_iter().chain(f64::NAN.to_le_bytes().repeat(dimensions.count())));
        } else {
            out.extend_from_slice(&[0; 9]);
        }
        out[start] = 1;
        out[start + 1..start + 5].copy_from_slice(&(code | EWKB_SRID).to_le_bytes());
        out[start + 5..start + 9].copy_from_slice(&self.srid.to_le_bytes());
    }
}

impl fmt::Display for GeometryColumn {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(if self.is_geography { "geography" } else { "geometry" })?;
        let Some(Dimensions { z, m }) = self.dimensions else { return Ok(()) };
        let kind = self.kind.map_or("Geometry".into(), |kind| format!("{kind:?}"));
        let srid = if self.srid == 0 { String::new() } else { format!(",{}", self.srid) };
        write!(out, "({kind}{}{}{srid})", if z { "Z" } else { "" }, if m { "M" } else { "" })
    }
}
