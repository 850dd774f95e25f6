//! A column of geometries of any kinds, in a few flat buffers.
//!
//! A geometry is a run of paths, and a path is a run of coordinates with a [`Role`]. Kernels
//! walk the paths and need no case for each kind.

use std::ops::Range;

use arrow_buffer::ScalarBuffer;

use super::{Bounds, Dimensions, Family, GeometryBuilder, GeometryType, Kind};

/// x is east and y is north.
pub type Xy = [f64; 2];

/// What a path is. A part that is empty is a path without coordinates.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Point,
    Line,
    /// Starts a polygon.
    Shell,
    /// Belongs to the shell before it.
    Hole,
    /// Starts a multi-part member of a collection. It has no coordinates, and only keeps the nesting.
    Open(Kind),
    /// Ends what `Open` started.
    Close,
}

impl Role {
    const ALL: [Role; 9] = [
        Role::Point,
        Role::Line,
        Role::Shell,
        Role::Hole,
        Role::Open(Kind::MultiPoint),
        Role::Open(Kind::MultiLineString),
        Role::Open(Kind::MultiPolygon),
        Role::Open(Kind::GeometryCollection),
        Role::Close,
    ];

    pub(super) fn code(self) -> u8 {
        match self {
            Role::Point => 0,
            Role::Line => 1,
            Role::Shell => 2,
            Role::Hole => 3,
            Role::Open(kind) => kind as u8,
            Role::Close => 8,
        }
    }

    pub fn family(self) -> Option<Family> {
        match self {
            Role::Point => Some(Family::Point),
            Role::Line => Some(Family::Line),
            Role::Shell | Role::Hole => Some(Family::Area),
            Role::Open(_) | Role::Close => None,
        }
    }
}

/// A point, a line or a ring.
#[derive(Clone, Copy, Debug)]
pub struct Path<'a> {
    pub role: Role,
    pub xy: &'a [Xy],
    pub z: Option<&'a [f64]>,
    pub m: Option<&'a [f64]>,
}

pub(super) const HAS_Z: u8 = 8;
pub(super) const HAS_M: u8 = 16;

/// One geometry a row. Clones share the buffers.
#[derive(Clone, Debug)]
pub struct Geometries {
    /// A row's [`Kind`], with `HAS_Z` and `HAS_M`.
    pub(super) tags: ScalarBuffer<u8>,
    pub(super) first_path: ScalarBuffer<i32>,
    pub(super) roles: ScalarBuffer<u8>,
    pub(super) first_coordinate: ScalarBuffer<i32>,
    pub(super) xy: ScalarBuffer<f64>,
    /// One for each coordinate, or empty where no row has any.
    pub(super) z: ScalarBuffer<f64>,
    pub(super) m: ScalarBuffer<f64>,
}

impl Geometries {
    pub fn nulls(rows: usize) -> Self {
        let mut builder = GeometryBuilder::default();
        (0..rows).for_each(|_| builder.push_null());
        builder.finish()
    }

    pub fn len(&self) -> usize {
        self.tags.len()
    }

    #[inline]
    pub fn get(&self, row: usize) -> Geometry<'_> {
        Geometry { column: self, row }
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = Geometry<'_>> + Clone {
        (0..self.len()).map(|row| self.get(row))
    }

    /// Every coordinate of every row.
    #[inline]
    pub fn xy(&self) -> &[Xy] {
        self.xy.as_chunks().0
    }

    pub fn bounds(&self) -> Bounds {
        Bounds::of(self.xy())
    }

    /// The same shapes at other places, one for each of [`Self::xy`].
    pub fn with_xy(&self, xy: Vec<Xy>) -> Self {
        assert_eq!(xy.len(), self.xy().len());
        Self { xy: xy.into_flattened().into(), ..self.clone() }
    }

    /// The same shapes without Z and M.
    pub fn flattened(&self) -> Self {
        let tags = self.tags.iter().map(|tag| tag & !(HAS_Z | HAS_M)).collect();
        Self { tags, z: Vec::new().into(), m: Vec::new().into(), ..self.clone() }
    }

    /// The kinds and dimensions that occur.
    pub fn geometry_type(&self) -> GeometryType {
        let of = |geometry: Geometry<'_>| GeometryType::of(&[geometry.kind()], geometry.dimensions());
        self.iter().map(of).fold(GeometryType::NONE, GeometryType::union)
    }

    pub fn take(&self, rows: &[u32]) -> Self {
        Self::gather(rows.iter().map(|row| self.get(*row as usize)))
    }

    /// Copies geometries from any columns into a new one.
    pub fn gather<'a>(geometries: impl Iterator<Item = Geometry<'a>> + Clone) -> Self {
        let size = |(rows, coordinates), geometry: Geometry<'_>| (rows + 1, coordinates + geometry.xy().len());
        let (rows, coordinates) = geometries.clone().fold((0, 0), size);
        let mut builder = GeometryBuilder::with_capacity(rows, coordinates);
        geometries.for_each(|geometry| builder.push(geometry));
        builder.finish()
    }

    pub fn concat(columns: &[&Self]) -> Self {
        let rows = columns.iter().map(|column| column.len()).sum();
        let mut builder = GeometryBuilder::with_capacity(rows, columns.iter().map(|column| column.xy().len()).sum());
        columns.iter().for_each(|column| builder.push_rows(column, 0..column.len()));
        builder.finish()
    }

    pub fn bytes(&self) -> usize {
        5 * (self.tags.len() + self.roles.len()) + 8 * (self.xy.len() + self.z.len() + self.m.len())
    }

    #[inline]
    pub(super) fn paths_of(&self, rows: Range<usize>) -> Range<usize> {
        self.first_path[rows.start] as usize..self.first_path[rows.end] as usize
    }

    #[inline]
    pub(super) fn coordinates_of(&self, paths: Range<usize>) -> Range<usize> {
        self.first_coordinate[paths.start] as usize..self.first_coordinate[paths.end] as usize
    }
}

/// One row of a column.
#[derive(Clone, Copy)]
pub struct Geometry<'a> {
    pub(super) column: &'a Geometries,
    pub(super) row: usize,
}

impl<'a> Geometry<'a> {
    #[inline]
    pub fn kind(self) -> Kind {
        Kind::ALL[usize::from(self.column.tags[self.row] & 7)]
    }

    #[inline]
    pub fn dimensions(self) -> Dimensions {
        let tag = self.column.tags[self.row];
        Dimensions { z: tag & HAS_Z != 0, m: tag & HAS_M != 0 }
    }

    #[inline]
    pub fn paths(self) -> impl ExactSizeIterator<Item = Path<'a>> + Clone {
        let (column, dimensions) = (self.column, self.dimensions());
        column.paths_of(self.row..self.row + 1).map(move |path| {
            let coordinates = column.coordinates_of(path..path + 1);
            Path {
                role: Role::ALL[usize::from(column.roles[path])],
                z: dimensions.z.then(|| &column.z[coordinates.clone()]),
                m: dimensions.m.then(|| &column.m[coordinates.clone()]),
                xy: &column.xy()[coordinates],
            }
        })
    }

    /// The coordinates of all paths.
    #[inline(always)]
    pub fn xy(self) -> &'a [Xy] {
        &self.column.xy()[self.column.coordinates_of(self.column.paths_of(self.row..self.row + 1))]
    }

    /// Null or without coordinates.
    pub fn is_empty(self) -> bool {
        self.xy().is_empty()
    }

    pub fn is_finite(self) -> bool {
        self.xy().as_flattened().iter().all(|ordinate| ordinate.is_finite())
    }

    #[inline]
    pub fn bounds(self) -> Bounds {
        Bounds::of(self.xy())
    }

    /// Whether all that it holds is of `family`. An empty geometry is of every family.
    #[inline]
    pub fn is_of(self, family: Family) -> bool {
        self.kind() == family.single()
            || self.kind() == family.multi()
            || self.paths().all(|path| path.xy.is_empty() || path.role.family() == Some(family))
    }
}
