//! What is kept of a file: a layer's elements, and only the ways and nodes that they need.

use std::collections::HashMap;

use super::element::{Element, Member, Type, Vertex};
use crate::geometry::Xy;

/// Never part of UTF-8.
const END_OF_TEXT: u8 = 0xff;

/// An element in little memory, since a country has tens of millions.
#[derive(PartialEq)]
pub struct Kept {
    pub kind: Type,
    pub id: i64,
    /// The file has another version of it, and nothing says which one counts.
    pub is_ambiguous: bool,
    tags: Box<[u8]>,
    pub parts: Parts,
}

#[derive(PartialEq)]
pub enum Parts {
    /// Nearly every way.
    NodeIds(Box<[i64]>),
    Other(Box<OtherParts>),
}

#[derive(PartialEq)]
pub struct OtherParts {
    place: Option<Xy>,
    vertices: Vec<Vertex>,
    members: Vec<Member>,
}

impl Kept {
    pub fn of(element: &Element<'_>) -> Self {
        let mut sorted: Vec<_> = element.tags.iter().collect();
        sorted.sort_unstable();
        let texts = sorted.into_iter().flat_map(|(key, value)| [key.as_bytes(), value.as_bytes()]);
        let mut tags = Vec::with_capacity(texts.clone().map(|text| text.len() + 1).sum());
        for text in texts {
            tags.extend_from_slice(text);
            tags.push(END_OF_TEXT);
        }
        Self { kind: element.kind, id: element.id, is_ambiguous: false, tags: tags.into(), parts: Parts::of(element) }
    }

    /// In order of key.
    pub fn tags(&self) -> impl Iterator<Item = (&str, &str)> {
        let mut texts = self.tags.utf8_chunks().map(|text| text.valid());
        std::iter::from_fn(move || texts.next().zip(texts.next()))
    }
}

impl Parts {
    pub fn of(Element { place, vertices, members, .. }: &Element<'_>) -> Self {
        if place.is_none() && members.is_empty() && vertices.iter().all(|it| it.id.is_some() && it.place.is_none()) {
            return Self::NodeIds(vertices.iter().map(|it| it.id.unwrap_or_default()).collect());
        }
        Self::Other(Box::new(OtherParts { place: *place, vertices: vertices.clone(), members: members.clone() }))
    }

    fn split(&self) -> (&[i64], Option<&OtherParts>) {
        match self {
            Self::NodeIds(ids) => (ids, None),
            Self::Other(other) => (&[], Some(other)),
        }
    }

    pub fn place(&self) -> Option<Xy> {
        self.split().1?.place
    }

    pub fn members(&self) -> &[Member] {
        self.split().1.map_or(&[], |other| &other.members)
    }

    pub fn vertices(&self) -> impl Iterator<Item = Vertex> {
        let (ids, other) = self.split();
        let bare = ids.iter().map(|id| Vertex { id: Some(*id), place: None });
        bare.chain(other.map_or(&[][..], |other| &other.vertices).iter().copied())
    }

    /// The members of this type that must be looked up.
    pub fn needed_members(&self, kind: Type) -> impl Iterator<Item = i64> {
        self.members().iter().filter(move |it| it.kind == kind && it.vertices.is_empty()).map(|member| member.id)
    }

    pub fn needed_nodes(&self) -> impl Iterator<Item = i64> {
        self.vertices().filter(|it| it.place.is_none()).filter_map(|it| it.id).chain(self.needed_members(Type::Node))
    }
}

/// Why a way or node that is needed cannot be used.
pub const MISSING: &str = "is not in the file";
pub const AMBIGUOUS: &str = "is in the file in several versions";

/// The ways that relations need.
pub type Ways = HashMap<i64, Result<Parts, &'static str>>;

/// The nodes that are needed, by ascending id.
pub struct NodeIds(Vec<i64>);

impl NodeIds {
    pub fn new(ids: impl Iterator<Item = i64>) -> Self {
        let mut ids: Vec<i64> = ids.collect();
        ids.sort_unstable();
        ids.dedup();
        ids.shrink_to_fit();
        Self(ids)
    }

    /// Ids come in runs, so the search starts where the last one ended, at `near`.
    pub fn find(&self, id: i64, near: &mut usize) -> Option<usize> {
        let ids = &self.0;
        let is_here = |at: &usize| (*at == 0 || ids[*at - 1] < id) && ids.get(*at).is_none_or(|next| *next >= id);
        let close = (*near..=ids.len().min(*near + 1)).find(is_here);
        *near = close.unwrap_or_else(|| ids.partition_point(|other| *other < id));
        (ids.get(*near) == Some(&id)).then_some(*near)
    }
}

/// A position for each of the [`NodeIds`]: NaN until it is found, and infinite once two disagree.
#[derive(Default)]
pub struct Places(Vec<Xy>);

impl Places {
    pub fn of(ids: &NodeIds) -> Self {
        Self(vec![[f64::NAN; 2]; ids.0.len()])
    }

    /// The outcome does not depend on the order of the calls.
    pub fn set(&mut self, at: usize, place: Xy) {
        let known = &mut self.0[at];
        *known = if known[0].is_nan() || *known == place { place } else { [f64::INFINITY; 2] };
    }

    pub fn get(&self, at: Option<usize>) -> Result<Xy, &'static str> {
        let place = at.map(|at| self.0[at]).filter(|place| !place[0].is_nan()).ok_or(MISSING)?;
        if place[0].is_finite() { Ok(place) } else { Err(AMBIGUOUS) }
    }
}

pub struct Extract {
    /// By type, then id.
    pub features: Vec<Kept>,
    pub ways: Ways,
    pub node_ids: NodeIds,
}

impl Extract {
    /// The size of its row, roughly.
    pub fn bytes_of(&self, feature: &Kept) -> usize {
        let members = feature.parts.needed_members(Type::Way).filter_map(|id| self.ways.get(&id)).flatten();
        let vertices: usize = members.chain([&feature.parts]).map(|it| it.vertices().count()).sum();
        feature.tags.len() + size_of::<Xy>() * vertices
    }
}
