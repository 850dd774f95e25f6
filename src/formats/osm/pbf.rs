//! Decodes the elements of one PBF block. Field numbers are those of `osmformat.proto`.

use std::borrow::Cow;

use super::element::{Element, Holds, Member, Type, Vertex, Visit, Wanted, damaged, on_earth};
use super::protobuf::Value::{Bytes, Number};
use super::protobuf::{Wire, signed};
use crate::error::Result;
use crate::geometry::Xy;

/// What a block's elements share.
struct Decoder<'a> {
    strings: Vec<&'a [u8]>,
    /// Which strings are wanted keys, if elements are chosen by key.
    wanted_keys: Option<Vec<bool>>,
    granularity: i64,
    offset: [i64; 2],
}

pub fn decode(block: &[u8], wanted: Wanted, visit: Visit<'_>) -> Result<Holds> {
    let mut decoder = Decoder { strings: Vec::new(), wanted_keys: None, granularity: 100, offset: [0; 2] };
    let (mut block, mut groups) = (Wire(block), Vec::new());
    while let Some(field) = block.field()? {
        match field {
            (1, Bytes(table)) => {
                let mut table = Wire(table);
                while let Some((1, Bytes(string))) = table.field()? {
                    decoder.strings.push(string);
                }
            }
            (2, Bytes(group)) => groups.push(Wire(group)),
            (17, Number(number)) => decoder.granularity = number as i64,
            (19, Number(number)) => decoder.offset[1] = number as i64,
            (20, Number(number)) => decoder.offset[0] = number as i64,
            _ => {}
        }
    }
    if let Wanted::Tagged(start) = wanted {
        decoder.wanted_keys = Some(decoder.strings.iter().map(|it| it.starts_with(start.as_bytes())).collect());
    }
    let has_wanted = decoder.wanted_keys.as_ref().is_none_or(|keys| keys.contains(&true));
    let (mut holds, mut element) = (Holds::default(), Element::default());
    for mut group in groups {
        while let Some(field) = group.field()? {
            let (number @ 1..=4, Bytes(message)) = field else { continue };
            let kind = [Type::Node, Type::Node, Type::Way, Type::Relation][number as usize - 1];
            holds[kind as usize] = true;
            match number {
                _ if !has_wanted || !wanted.may_be(kind) => {}
                2 => decoder.dense_nodes(Fields::of(message)?, &mut element, visit)?,
                _ => decoder.single(kind, Fields::of(message)?, &mut element, visit)?,
            }
        }
    }
    Ok(holds)
}

/// An element's fields by their number.
#[derive(Default)]
struct Fields<'a> {
    numbers: [u64; 11],
    lists: [Wire<'a>; 11],
}

impl<'a> Fields<'a> {
    fn of(message: &'a [u8]) -> Result<Self> {
        let (mut message, mut fields) = (Wire(message), Self::default());
        while let Some(field) = message.field()? {
            match field {
                (at @ ..=10, Number(number)) => fields.numbers[at as usize] = number,
                (at @ ..=10, Bytes(list)) => fields.lists[at as usize] = Wire(list),
                _ => {}
            }
        }
        Ok(fields)
    }
}

impl<'a> Decoder<'a> {
    fn string(&self, index: u64) -> Result<Cow<'a, str>> {
        let bytes = self.strings.get(index as usize).ok_or_else(|| damaged("a text is not in its block"))?;
        Ok(str::from_utf8(bytes).map_err(|_| damaged("a text is not UTF-8"))?.into())
    }

    fn is_wanted(&self, key: u64) -> bool {
        self.wanted_keys.as_ref().is_none_or(|keys| keys.get(key as usize) != Some(&false))
    }

    /// Dividing whole nanodegrees gives the very number that the XML's decimals would.
    fn place(&self, x: i64, y: i64) -> Result<Xy> {
        let degrees =
            |units: i64, offset: i64| units.saturating_mul(self.granularity).saturating_add(offset) as f64 / 1e9;
        on_earth(degrees(x, self.offset[0]), degrees(y, self.offset[1]))
    }

    fn dense_nodes(&self, fields: Fields<'a>, element: &mut Element<'a>, visit: Visit<'_>) -> Result<()> {
        let [_, mut ids, .., mut latitudes, mut longitudes, mut tags] = fields.lists;
        let (mut id, mut x, mut y) = (0, 0, 0);
        while !ids.is_empty() {
            element.restart(Type::Node);
            element.id = ids.advance(&mut id)?;
            let (x, y) = (longitudes.advance(&mut x)?, latitudes.advance(&mut y)?);
            let mut is_wanted = self.wanted_keys.is_none();
            while !tags.is_empty()
                && let key @ 1.. = tags.number()?
            {
                is_wanted |= self.is_wanted(key);
                element.tags.push((self.string(key)?, self.string(tags.number()?)?));
            }
            if is_wanted {
                element.place = Some(self.place(x, y)?);
                visit(element)?;
            }
        }
        if latitudes.is_empty() && longitudes.is_empty() { Ok(()) } else { Err(damaged("some nodes have no id")) }
    }

    fn single(&self, kind: Type, fields: Fields<'a>, element: &mut Element<'a>, visit: Visit<'_>) -> Result<()> {
        let [_, _, mut keys, mut values, ..] = fields.lists;
        let (mut ahead, mut is_wanted) = (keys, self.wanted_keys.is_none());
        while !is_wanted && !ahead.is_empty() {
            is_wanted = self.is_wanted(ahead.number()?);
        }
        if !is_wanted {
            return Ok(());
        }
        element.restart(kind);
        element.id = fields.numbers[1] as i64;
        while !keys.is_empty() {
            element.tags.push((self.string(keys.number()?)?, self.string(values.number()?)?));
        }
        let (mut id, mut x, mut y) = (0, 0, 0);
        match kind {
            Type::Node => {
                element.id = signed(fields.numbers[1]);
                element.place = Some(self.place(signed(fields.numbers[9]), signed(fields.numbers[8]))?);
            }
            Type::Way => {
                let [.., mut ids, mut latitudes, mut longitudes] = fields.lists;
                while !ids.is_empty() {
                    let mut place = None;
                    if !latitudes.is_empty() {
                        // Osmium puts a node that it could not find off the Earth.
                        place = self.place(longitudes.advance(&mut x)?, latitudes.advance(&mut y)?).ok();
                    }
                    element.vertices.push(Vertex { id: Some(ids.advance(&mut id)?), place });
                }
            }
            Type::Relation => {
                let [.., mut roles, mut ids, mut kinds] = fields.lists;
                while !ids.is_empty() {
                    let kind =
                        *Type::ALL.get(kinds.number()? as usize).ok_or_else(|| damaged("a member has no type"))?;
                    let role = self.string(roles.number()?)?.into();
                    element.members.push(Member { kind, id: ids.advance(&mut id)?, role, vertices: Vec::new() });
                }
            }
        }
        visit(element)
    }
}
