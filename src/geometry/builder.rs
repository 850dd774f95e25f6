//! Fills a column of geometries.

use std::ops::Range;

use super::column::{HAS_M, HAS_Z};
use super::{Dimensions, Geometries, Geometry, Kind, Path, Role, Xy};

/// Takes coordinates, then the end of their path, then the end of the paths' geometry.
pub struct GeometryBuilder {
    tags: Vec<u8>,
    first_path: Vec<i32>,
    roles: Vec<u8>,
    first_coordinate: Vec<i32>,
    xy: Vec<Xy>,
    z: Vec<f64>,
    m: Vec<f64>,
}

impl Default for GeometryBuilder {
    fn default() -> Self {
        Self::with_capacity(0, 0)
    }
}

impl GeometryBuilder {
    pub fn with_capacity(rows: usize, coordinates: usize) -> Self {
        let offsets = || {
            let mut offsets = Vec::with_capacity(rows + 1);
            offsets.push(0);
            offsets
        };
        Self {
            tags: Vec::with_capacity(rows),
            first_path: offsets(),
            roles: Vec::with_capacity(rows),
            first_coordinate: offsets(),
            xy: Vec::with_capacity(coordinates),
            z: Vec::new(),
            m: Vec::new(),
        }
    }

    pub fn len(&self) -> usize {
        self.tags.len()
    }

    /// Coordinates so far, in all rows.
    pub fn coordinates(&self) -> usize {
        self.xy.len()
    }

    #[inline]
    pub fn extend_xy(&mut self, xy: impl IntoIterator<Item = Xy>) {
        self.xy.extend(xy);
    }

    /// Gives Z to the coordinates last added.
    pub fn set_z(&mut self, z: impl ExactSizeIterator<Item = f64>) {
        set_last(&mut self.z, self.xy.len(), z);
    }

    /// Gives M to the coordinates last added.
    pub fn set_m(&mut self, m: impl ExactSizeIterator<Item = f64>) {
        set_last(&mut self.m, self.xy.len(), m);
    }

    #[inline]
    pub fn end_path(&mut self, role: Role) {
        self.roles.push(role.code());
        self.first_coordinate.push(offset(self.xy.len()));
    }

    #[inline]
    pub fn push_path(&mut self, path: Path<'_>) {
        self.xy.extend_from_slice(path.xy);
        path.z.inspect(|z| self.set_z(z.iter().copied()));
        path.m.inspect(|m| self.set_m(m.iter().copied()));
        self.end_path(path.role);
    }

    #[inline]
    pub fn end_geometry(&mut self, kind: Kind, dimensions: Dimensions) {
        self.tags.push(kind as u8 | (HAS_Z * u8::from(dimensions.z)) | (HAS_M * u8::from(dimensions.m)));
        self.first_path.push(offset(self.roles.len()));
    }

    /// Forgets the paths and coordinates since the last geometry ended.
    pub fn abandon_geometry(&mut self) {
        let paths = self.first_path[self.tags.len()] as usize;
        self.roles.truncate(paths);
        self.first_coordinate.truncate(paths + 1);
        self.xy.truncate(self.first_coordinate[paths] as usize);
        [&mut self.z, &mut self.m].into_iter().for_each(|ordinates| ordinates.truncate(self.xy.len()));
    }

    pub fn push_null(&mut self) {
        self.end_geometry(Kind::Null, Dimensions::XY);
    }

    #[inline]
    pub fn push(&mut self, geometry: Geometry<'_>) {
        geometry.paths().for_each(|path| self.push_path(path));
        self.end_geometry(geometry.kind(), geometry.dimensions());
    }

    /// Copies a run of rows at once.
    pub fn push_rows(&mut self, column: &Geometries, rows: Range<usize>) {
        let paths = column.paths_of(rows.clone());
        let coordinates = column.coordinates_of(paths.clone());
        let path_shift = offset(self.roles.len() + paths.len()) - offset(paths.end);
        let coordinate_shift = offset(self.xy.len() + coordinates.len()) - offset(coordinates.end);
        self.first_path.extend(column.first_path[rows.start + 1..=rows.end].iter().map(|at| at + path_shift));
        let ends = &column.first_coordinate[paths.start + 1..=paths.end];
        self.first_coordinate.extend(ends.iter().map(|at| at + coordinate_shift));
        self.tags.extend_from_slice(&column.tags[rows]);
        self.roles.extend_from_slice(&column.roles[paths]);
        self.xy.extend_from_slice(&column.xy()[coordinates.clone()]);
        for (ours, theirs) in [(&mut self.z, &column.z), (&mut self.m, &column.m)] {
            if !theirs.is_empty() {
                set_last(ours, self.xy.len(), theirs[coordinates.clone()].iter().copied());
            }
        }
    }

    pub fn finish(mut self) -> Geometries {
        let all_tags = self.tags.iter().fold(0, |all, tag| all | tag);
        for (ordinates, flag) in [(&mut self.z, HAS_Z), (&mut self.m, HAS_M)] {
            ordinates.resize(if all_tags & flag == 0 { 0 } else { self.xy.len() }, f64::NAN);
        }
        Geometries {
            tags: self.tags.into(),
            first_path: self.first_path.into(),
            roles: self.roles.into(),
            first_coordinate: self.first_coordinate.into(),
            xy: self.xy.into_flattened().into(),
            z: self.z.into(),
            m: self.m.into(),
        }
    }
}

fn set_last(ordinates: &mut Vec<f64>, coordinates: usize, last: impl ExactSizeIterator<Item = f64>) {
    ordinates.resize(coordinates - last.len(), f64::NAN);
    ordinates.extend(last);
}

#[inline]
fn offset(length: usize) -> i32 {
    i32::try_from(length).expect("a column of geometry holds under 32 GiB")
}
