//! Gives a join's features the attributes of their matches.

use std::sync::Arc;

use arrow_array::{ArrayRef, Int32Array, ListArray, StructArray, UInt64Array};
use arrow_buffer::OffsetBuffer;
use arrow_schema::{DataType, Fields};
use arrow_select::take::take;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Assembled, Assembler, Found, Matches};
use crate::error::{Error, Result};
use crate::feature::{BATCH_BYTES, BATCH_ROWS, Batch, Field, Schema, Table};
use crate::notes::Notes;

/// Wider text is fitted to its values, or a zone's code in a default field of 254 would pad every address by as much.
const WIDEST_CARRIED: usize = 32;

#[derive(Deserialize, JsonSchema)]
#[schemars(bound = "T: Default + Serialize + JsonSchema")]
pub struct MergeOptions<T: Default = Taken> {
    /// Take only these attributes from the matches. Default: all.
    attributes: Option<Vec<String>>,
    #[serde(default)]
    pub matches: T,
    /// Also add a list attribute of this name, with the attributes of all matches.
    list: Option<String>,
    /// For an incoming attribute whose name is taken: rename it to PORT_NAME, keep only the feature's own, or replace that.
    #[serde(default)]
    conflict: Conflict,
}

/// One feature with its first match, or one for each of its matches. An unmatched feature leaves once either way.
#[derive(Clone, Copy, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Taken {
    #[default]
    First,
    All,
}

#[derive(Clone, Copy, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Conflict {
    #[default]
    Rename,
    Keep,
    Replace,
}

impl<T: Default> MergeOptions<T> {
    /// For a join that offers more choices, each of which comes down to one of these.
    pub fn taking(self, matches: Taken) -> MergeOptions {
        MergeOptions { attributes: self.attributes, matches, list: self.list, conflict: self.conflict }
    }

    pub fn has_list(&self) -> bool {
        self.list.is_some()
    }

    /// Each listed attribute must be on one of the inputs that give theirs.
    pub fn check(&self, givers: &[&Schema]) -> Result<()> {
        let is_unknown = |name: &&String| givers.iter().all(|schema| schema.position(name).is_none());
        self.attributes.iter().flatten().find(is_unknown).map_or(Ok(()), |name| {
            let known = givers.iter().flat_map(|schema| schema.names());
            Err(Error::usage(format!("there is no attribute \"{name}\" to take"))
                .suggest(name, known)
                .at_key("attributes"))
        })
    }
}

/// The output has the feature's own attributes, the match's, the count, and the list.
pub struct Merge {
    pub schema: Schema,
    /// What the summary should say if these features are used.
    pub renames: Vec<String>,
    own: Vec<usize>,
    incoming: Vec<(usize, DataType)>,
    list: Option<(Fields, Vec<(usize, DataType)>)>,
    taken: Taken,
}

/// A row of the batch, and the id of the match whose attributes it takes.
pub type Pair = (u32, Option<u32>);

/// What a join itself finds out about a batch's matches.
#[derive(Default)]
pub struct Findings {
    /// For each feature, which of its matches to take in place of the first.
    pub chosen: Vec<usize>,
    /// For each match of each feature, the value of the list's last member.
    pub listed: Option<ArrayRef>,
}

impl Merge {
    pub fn plan(
        own: &Schema,
        other: &Schema,
        other_port: &str,
        count_attribute: &str,
        options: &MergeOptions,
    ) -> Result<Self> {
        Self::plan_listing(own, other, other_port, count_attribute, options, None)
    }

    /// The list also has the member `listed`, whose values are [`Findings::listed`].
    pub fn plan_listing(
        own: &Schema,
        other: &Schema,
        other_port: &str,
        count_attribute: &str,
        options: &MergeOptions,
        listed: Option<Field>,
    ) -> Result<Self> {
        let offered = match &options.attributes {
            None => (0..other.fields.len()).filter(|at| !other.fields[*at].is_style()).collect(),
            Some(names) => {
                other.find_all(&names.iter().filter(|it| other.position(it).is_some()).cloned().collect::<Vec<_>>())?
            }
        };
        let typed = |at: &usize| (*at, other.fields[*at].data_type.clone());
        let mut added = own.clone();
        added.add(Field::new(count_attribute, DataType::Int32), "attribute")?;
        let mut list = None;
        if let Some(name) = &options.list {
            if offered.is_empty() && listed.is_none() {
                return Err(Error::usage(format!("the {other_port}s give no attributes to list")).at_key("list"));
            }
            let members: Fields =
                offered.iter().map(|at| &other.fields[*at]).chain(&listed).map(Field::to_arrow).collect();
            added.add(Field::new(name, DataType::new_list(DataType::Struct(members.clone()), true)), "list")?;
            list = Some((members, offered.iter().map(typed).collect()));
        }

        // A new name must differ from those on both sides, and from those already given.
        let mut names = added.clone();
        names.fields.extend(offered.iter().map(|at| other.fields[*at].clone()));
        let (mut kept, mut incoming, mut renames) = ((0..own.fields.len()).collect::<Vec<_>>(), Vec::new(), Vec::new());
        for (at, field) in offered.iter().map(|at| (at, &other.fields[*at])) {
            match (added.position(&field.name), options.conflict) {
                (None, _) => incoming.push((at, field.clone())),
                (Some(ours), Conflict::Keep) if ours < own.fields.len() => {}
                (Some(ours), Conflict::Replace) if ours < own.fields.len() => {
                    kept.retain(|at| *at != ours);
                    incoming.push((at, field.clone()));
                }
                (Some(_), _) => {
                    let renamed = field.renamed(names.free_name(&format!("{other_port}_{}", field.name)));
                    renames.push(format!("the {other_port}s' \"{}\" is now \"{}\"", field.name, renamed.name));
                    names.fields.push(renamed.clone());
                    incoming.push((at, renamed));
                }
            }
        }
        for (_, field) in incoming.iter_mut().filter(|(_, field)| field.data_type == DataType::Utf8) {
            field.width = field.width.filter(|width| *width <= WIDEST_CARRIED);
        }
        let fields = kept.iter().map(|at| &own.fields[*at]).chain(incoming.iter().map(|(_, field)| field));
        let fields = fields.chain(&added.fields[own.fields.len()..]).cloned().collect();
        let schema = Schema { fields, rows: own.rows.filter(|_| options.matches == Taken::First), ..added };
        let incoming = incoming.iter().map(|(at, _)| typed(at)).collect();
        Ok(Self { schema, renames, own: kept, incoming, list, taken: options.matches })
    }

    /// The batches that `batch` becomes, each with the pair behind each of its rows.
    /// One feature with many matches can make many, so they are made on demand.
    pub fn apply<'a>(
        &'a self,
        batch: &Batch,
        matches: Matches,
        other: &'a Table,
    ) -> impl Iterator<Item = Result<(Vec<Pair>, Batch)>> + use<'a> {
        self.apply_with(batch, matches, other, Findings::default())
    }

    pub fn apply_with<'a>(
        &'a self,
        batch: &Batch,
        matches: Matches,
        other: &'a Table,
        findings: Findings,
    ) -> impl Iterator<Item = Result<(Vec<Pair>, Batch)>> + use<'a> {
        let batch = batch.project(&self.own);
        let (mut row, mut nth, mut matches_before) = (0, 0, 0);
        std::iter::from_fn(move || {
            let (mut pairs, mut listed, mut bytes) = (Vec::with_capacity(batch.len()), Vec::new(), 0);
            while row < batch.len() && pairs.len() < BATCH_ROWS && bytes < 2 * BATCH_BYTES {
                let ids = matches.of(row);
                pairs.push((row as u32, ids.get(*findings.chosen.get(row).unwrap_or(&nth)).copied()));
                if findings.listed.is_some() {
                    listed.extend(matches_before..matches_before + ids.len() as u64);
                }
                bytes += if self.list.is_some() { 64 * ids.len() } else { 0 };
                bytes += if nth > 0 { 16 * batch.geometry.get(row).xy().len() } else { 0 };
                (row, nth) =
                    if self.taken == Taken::All && nth + 1 < ids.len() { (row, nth + 1) } else { (row + 1, 0) };
                matches_before += if nth == 0 { ids.len() as u64 } else { 0 };
            }
            (!pairs.is_empty()).then(|| {
                let listed =
                    findings.listed.as_ref().map(|all| take(all, &UInt64Array::from(listed), None)).transpose()?;
                self.gather(&batch, &pairs, &matches, other, listed).map(|merged| (pairs, merged))
            })
        })
    }

    fn gather(
        &self,
        batch: &Batch,
        pairs: &[Pair],
        matches: &Matches,
        other: &Table,
        listed: Option<ArrayRef>,
    ) -> Result<Batch> {
        let mut merged = batch.take(&pairs.iter().map(|(row, _)| *row).collect::<Vec<_>>())?;
        merged.columns.extend(other.gather(&self.incoming, pairs.iter().map(|(_, id)| *id))?);
        let all = pairs.iter().map(|(row, _)| matches.of(*row as usize));
        merged.columns.push(Arc::new(Int32Array::from_iter_values(all.clone().map(|ids| ids.len() as i32))));
        if let Some((members, attributes)) = &self.list {
            let mut columns = other.gather(attributes, all.clone().flatten().map(|id| Some(*id)))?;
            columns.extend(listed);
            let items: ArrayRef = Arc::new(StructArray::try_new(members.clone(), columns, None)?);
            let item = Arc::new(arrow_schema::Field::new_list_field(items.data_type().clone(), true));
            merged.columns.push(Arc::new(ListArray::try_new(
                item,
                OffsetBuffer::from_lengths(all.map(<[u32]>::len)),
                items,
                None,
            )?));
        }
        Ok(merged)
    }
}

/// A merge whose features all leave by one port.
pub struct MergeTo(pub Merge, pub usize);

impl Assembler for MergeTo {
    fn assemble<'a>(&'a self, found: Found<'a>, notes: &'a Notes) -> Assembled<'a> {
        self.0.renames.iter().for_each(|rename| notes.say(rename));
        Box::new(self.0.apply(&found.features, found.matches, found.others).map(|merged| Ok((self.1, merged?.1))))
    }
}
