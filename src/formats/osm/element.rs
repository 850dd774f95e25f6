//! Nodes, ways and relations, as both encodings give them.

use std::borrow::Cow;

use crate::error::{Error, Result};
use crate::geometry::Xy;

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Type {
    #[default]
    Node,
    Way,
    Relation,
}

impl Type {
    pub const ALL: [Self; 3] = [Self::Node, Self::Way, Self::Relation];

    pub fn name(self) -> &'static str {
        ["node", "way", "relation"][self as usize]
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|it| it.name() == name)
    }
}

/// A way's node. Overpass can give a position with the id, or in place of it.
#[derive(Clone, Copy, PartialEq)]
pub struct Vertex {
    pub id: Option<i64>,
    pub place: Option<Xy>,
}

#[derive(Clone, PartialEq)]
pub struct Member {
    pub kind: Type,
    pub id: i64,
    pub role: String,
    /// Empty unless the file repeats the member's geometry here.
    pub vertices: Vec<Vertex>,
}

/// Decoders fill one of these over and over.
#[derive(Default)]
pub struct Element<'a> {
    pub kind: Type,
    pub id: i64,
    pub is_deleted: bool,
    pub tags: Vec<(Cow<'a, str>, Cow<'a, str>)>,
    /// A node's position, or the centre that Overpass gives to a way or relation.
    pub place: Option<Xy>,
    pub vertices: Vec<Vertex>,
    pub members: Vec<Member>,
}

impl Element<'_> {
    pub fn restart(&mut self, kind: Type) {
        (self.kind, self.id, self.is_deleted, self.place) = (kind, 0, false, None);
        self.tags.clear();
        self.vertices.clear();
        self.members.clear();
    }

    pub fn tag(&self, key: &str) -> Option<&str> {
        self.tags.iter().find(|tag| tag.0 == key).map(|tag| &*tag.1)
    }
}

/// The elements that a pass needs. A decoder may give others too.
#[derive(Clone, Copy)]
pub enum Wanted {
    All,
    Only(Type),
    /// Those that are deleted, or have a key that starts like this.
    Tagged(&'static str),
}

impl Wanted {
    pub fn may_be(self, kind: Type) -> bool {
        !matches!(self, Self::Only(only) if only != kind)
    }
}

/// Whether a block has elements of each type, wanted or not.
pub type Holds = [bool; 3];

pub type Visit<'v> = &'v mut dyn FnMut(&Element<'_>) -> Result<()>;

pub fn damaged(why: impl std::fmt::Display) -> Error {
    Error::failed(format!("it is cut short or damaged: {why}")).help("download or save it again")
}

pub fn on_earth(longitude: f64, latitude: f64) -> Result<Xy> {
    if longitude.abs() <= 360.0 && latitude.abs() <= 90.0 {
        return Ok([longitude, latitude]);
    }
    Err(Error::failed(format!("longitude {longitude}, latitude {latitude} is not a place on Earth")))
}
