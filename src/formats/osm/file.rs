//! A file of either encoding, as blocks that can each be decoded alone.

use std::ops::Range;
use std::path::Path;

use bytes::Bytes;

use super::element::{Holds, Visit, Wanted};
use super::{pbf, pbf_blobs, xml};
use crate::error::Result;
use crate::formats::input::mapped;

pub struct OsmFile {
    bytes: Bytes,
    is_pbf: bool,
}

pub type Block = Range<usize>;

impl OsmFile {
    /// Checks only how the file starts. The contents tell the encoding, since downloads are often misnamed.
    pub fn open(path: &Path) -> Result<Self> {
        let bytes = mapped(&std::fs::File::open(path)?)?;
        if pbf_blobs::is_pbf(&bytes) {
            pbf_blobs::check_header(&bytes)?;
            return Ok(Self { bytes, is_pbf: true });
        }
        Ok(Self { bytes: xml::checked_utf8(bytes)?, is_pbf: false })
    }

    pub fn blocks(&self) -> Result<Vec<Block>> {
        if self.is_pbf { pbf_blobs::data_blobs(&self.bytes) } else { Ok(xml::blocks(&self.bytes)) }
    }

    pub fn decode(&self, block: Block, wanted: Wanted, visit: Visit<'_>) -> Result<Holds> {
        if self.is_pbf {
            pbf::decode(&pbf_blobs::unpack(&self.bytes[block])?, wanted, visit)
        } else {
            xml::decode(&self.bytes, block, wanted, visit)
        }
    }

    /// GDAL reads a block with a compression that it does not know as empty.
    pub fn gdal_can_decode(&self, block: Block) -> bool {
        if self.is_pbf { pbf_blobs::is_plain_or_zlib(&self.bytes[block]) } else { xml::gdal_recognises(&self.bytes) }
    }
}
