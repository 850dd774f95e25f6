//! The outside of a PBF file: a row of compressed blobs, the first of them a header.

use std::borrow::Cow;

use super::element::damaged;
use super::file::Block;
use super::protobuf::Value::{Bytes, Number};
use super::protobuf::Wire;
use crate::error::{Error, Result};

/// The format allows 32 MiB, which some writers have overrun.
const LARGEST_BLOB: u64 = 64 << 20;

const RAW: u64 = 1;
const ZLIB: u64 = 3;
const LZ4: u64 = 6;
const ZSTD: u64 = 7;

pub fn is_pbf(file: &[u8]) -> bool {
    file.starts_with(&[0, 0]) && memchr::memmem::find(&file[..file.len().min(1024)], b"OSMHeader").is_some()
}

/// The type and place of the blob whose frame starts at `start`.
fn frame(file: &[u8], start: usize) -> Result<(&[u8], Block)> {
    let mut rest = Wire(&file[start..]);
    let length = rest.take(4)?.iter().fold(0, |length, byte| length << 8 | u64::from(*byte));
    let (mut header, mut name, mut size) = (Wire(rest.take(length)?), &[][..], 0);
    while let Some(field) = header.field()? {
        match field {
            (1, Bytes(bytes)) => name = bytes,
            (3, Number(number)) => size = number,
            _ => {}
        }
    }
    let start = file.len() - rest.0.len();
    Ok((name, start..start + rest.take(size)?.len()))
}

pub fn check_header(file: &[u8]) -> Result<()> {
    check_features(&file[frame(file, 0)?.1])
}

fn check_features(blob: &[u8]) -> Result<()> {
    let header = unpack(blob)?;
    let mut header = Wire(&header);
    while let Some(field) = header.field()? {
        match field {
            (4, Bytes(b"OsmSchema-V0.6" | b"DenseNodes" | b"LocationsOnWays")) => {}
            (4, Bytes(b"HistoricalInformation")) => {
                return Err(Error::failed("it is a history file, with several versions of each element")
                    .help("take one moment from it with `osmium time-filter`"));
            }
            (4, Bytes(other)) => {
                return Err(Error::failed(format!("it needs the unknown PBF feature \"{}\"", other.escape_ascii())));
            }
            _ => {}
        }
    }
    Ok(())
}

pub fn data_blobs(file: &[u8]) -> Result<Vec<Block>> {
    let (mut blobs, mut next) = (Vec::new(), 0);
    while next < file.len() {
        let (name, blob) = frame(file, next)?;
        next = blob.end;
        match name {
            b"OSMData" => blobs.push(blob),
            b"OSMHeader" => check_features(&file[blob])?,
            _ => return Err(damaged(format!("the block that ends at byte {next} is of no known type"))),
        }
    }
    Ok(blobs)
}

/// A blob's compression, data and unpacked size.
fn parts(blob: &[u8]) -> Result<(u64, &[u8], usize)> {
    let (mut blob, mut data, mut size) = (Wire(blob), None, 0);
    while let Some(field) = blob.field()? {
        match field {
            (2, Number(number @ ..=LARGEST_BLOB)) => size = number as usize,
            (2, _) => return Err(damaged("a block is larger than the format allows")),
            (compression @ ..=ZSTD, Bytes(bytes)) => data = Some((compression, bytes)),
            _ => {}
        }
    }
    data.map(|(compression, data)| (compression, data, size)).ok_or_else(|| damaged("a block has no data"))
}

pub fn is_plain_or_zlib(blob: &[u8]) -> bool {
    matches!(parts(blob), Ok((RAW | ZLIB, ..)))
}

pub fn unpack(blob: &[u8]) -> Result<Cow<'_, [u8]>> {
    let (compression, data, size) = parts(blob)?;
    let mut unpacked = vec![0; size];
    let written = match compression {
        RAW => return Ok(data.into()),
        ZLIB => {
            let mut zlib = flate2::Decompress::new(true);
            let status = zlib.decompress(data, &mut unpacked, flate2::FlushDecompress::Finish);
            matches!(status, Ok(flate2::Status::StreamEnd)).then_some(zlib.total_out() as usize)
        }
        LZ4 => lz4_flex::block::decompress_into(data, &mut unpacked).ok(),
        ZSTD => zstd::bulk::decompress_to_buffer(data, &mut unpacked).ok(),
        _ => {
            return Err(Error::failed("it is compressed with something other than zlib, LZ4 or zstd")
                .help("save it again with zlib, the usual compression"));
        }
    };
    if written == Some(size) { Ok(unpacked.into()) } else { Err(damaged("a block cannot be decompressed")) }
}
