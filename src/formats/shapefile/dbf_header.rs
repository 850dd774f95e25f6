//! The header of a `.dbf` file.

use super::shp_read::cut_short;
use crate::error::{Error, Result};
use crate::formats::encoding::Encoding;

const BLOCK: usize = 32;
const END_OF_FIELDS: u8 = 0x0D;

#[derive(Clone)]
pub struct Descriptor {
    pub name: Vec<u8>,
    /// `C`, `N`, `F`, `D`, `L`, …
    pub letter: u8,
    pub width: usize,
    pub decimals: usize,
}

pub struct Header {
    pub rows: usize,
    pub header_bytes: usize,
    /// With the leading byte that marks a deleted row.
    pub row_bytes: usize,
    pub language: u8,
    pub fields: Vec<Descriptor>,
}

impl Header {
    pub fn new(fields: Vec<Descriptor>, rows: usize) -> Self {
        let row_bytes = 1 + fields.iter().map(|field| field.width).sum::<usize>();
        Self { rows, header_bytes: BLOCK * (1 + fields.len()) + 1, row_bytes, language: 0, fields }
    }

    /// Also checks that all rows are there.
    pub fn parse(file: &[u8]) -> Result<Self> {
        let start = file.get(..BLOCK).ok_or_else(|| cut_short("dbf", file.len(), BLOCK))?;
        let rows = u32::from_le_bytes(start[4..].as_chunks().0[0]) as usize;
        let [header_bytes, row_bytes] = [8, 10].map(|at| usize::from(u16::from_le_bytes([start[at], start[at + 1]])));
        let needed = header_bytes + rows * row_bytes;
        if file.len() < needed {
            return Err(cut_short("dbf", file.len(), needed));
        }
        let descriptor = |block: &[u8; BLOCK]| Descriptor {
            name: block[..11].split(|byte| *byte == 0).next().unwrap_or_default().trim_ascii().to_vec(),
            letter: block[11].to_ascii_uppercase(),
            width: block[16].into(),
            decimals: block[17].into(),
        };
        let blocks = file[..header_bytes].as_chunks().0.iter().skip(1);
        let fields = blocks.take_while(|block| block[0] != END_OF_FIELDS).map(descriptor).collect();
        let packed = Self::new(fields, rows);
        if header_bytes < BLOCK || packed.row_bytes > row_bytes {
            return Err(Error::failed("the .dbf file's header is damaged: its fields do not fit its rows"));
        }
        Ok(Self { header_bytes, row_bytes, language: start[29], ..packed })
    }

    /// The date of last update is fixed, so that the same data gives the same bytes.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = vec![3, 100, 1, 1];
        bytes.extend((self.rows as u32).to_le_bytes());
        bytes.extend([self.header_bytes, self.row_bytes].iter().flat_map(|length| (*length as u16).to_le_bytes()));
        bytes.resize(BLOCK, 0);
        for field in &self.fields {
            let mut block = [0; BLOCK];
            block[..field.name.len()].copy_from_slice(&field.name);
            (block[11], block[16], block[17]) = (field.letter, field.width as u8, field.decimals as u8);
            bytes.extend(block);
        }
        bytes.push(END_OF_FIELDS);
        bytes
    }

    /// What the language byte stands for, by Esri's table of language driver ids.
    pub fn encoding(&self) -> Option<Encoding> {
        Encoding::code_page(match self.language {
            1 | 11 | 13 | 15 | 17 | 21 | 24 | 25 | 27 => 437,
            2 | 10 | 14 | 16 | 18 | 20 | 22 | 26 | 29 | 37 | 55 => 850,
            3 | 87..=89 => 1252,
            4 => 10000,
            8 | 23 | 102 => 865,
            19 | 123 => 932,
            28 | 108 => 863,
            31 | 34 | 35 | 64 | 100 | 135 => 852,
            36 => 860,
            38 | 101 => 866,
            77 | 122 => 936,
            78 | 121 => 949,
            79 | 120 => 950,
            80 | 124 => 874,
            103 => 861,
            106 | 134 => 737,
            107 | 136 => 857,
            150 => 10007,
            200 => 1250,
            201 => 1251,
            202 => 1254,
            203 => 1253,
            204 => 1257,
            _ => return None,
        })
    }
}
