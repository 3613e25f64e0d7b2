//! A file's checksum, as `hadoop fs -checksum` gives it. DataNodes digest their blocks; no data is transferred.

use std::io;

use howdah_wire::checksum::{Composite, malformed};
use howdah_wire::proto::hdfs::{ChecksumType, DatanodeId, LocatedBlock};
use howdah_wire::proto::transfer::{
    BlockChecksum, BlockChecksumOptions, BlockChecksumResponse, BlockChecksumType, BlockHeader,
};
use howdah_wire::transfer::Operation;
use howdah_wire::{DfsPath, Kind};
use md5::{Digest, Md5};

use crate::error::{cause_only, one_line, quoted, within};
use crate::{Client, Error, Result};

/// Hadoop hashes the whole buffer that holds the blocks' digests, which starts at this size and doubles.
const DIGEST_BUFFER_BYTES_MIN: usize = 32;

/// The two kinds of checksum.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ChecksumMode {
    /// The MD5 of each block's MD5 of its CRCs. Equal bytes give equal sums only in blocks of equal size.
    Md5,
    /// The CRC of all the bytes, however they are stored.
    CompositeCrc,
}

/// Two files that have equal checksums hold the same bytes, but for chance.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FileChecksum {
    algorithm: String,
    bytes: Vec<u8>,
}

impl FileChecksum {
    /// Such as `MD5-of-0MD5-of-512CRC32C` or `COMPOSITE-CRC32C`.
    pub fn algorithm(&self) -> String {
        self.algorithm.clone()
    }

    /// 28 bytes for an MD5, of which the first 12 repeat the algorithm's numbers, and four for a CRC.
    pub fn bytes(&self) -> Vec<u8> {
        self.bytes.clone()
    }

    /// The bytes as Hadoop's shell prints them.
    pub fn hex(&self) -> String {
        hex::encode(&self.bytes)
    }

    fn md5(chunk_bytes: u32, crcs_per_block: u64, kind: ChecksumType, mut digests: Vec<u8>) -> FileChecksum {
        digests.resize(digests.len().next_power_of_two().max(DIGEST_BUFFER_BYTES_MIN), 0);
        FileChecksum {
            algorithm: format!("MD5-of-{crcs_per_block}MD5-of-{chunk_bytes}{}", kind.as_str_name()),
            bytes: [&chunk_bytes.to_be_bytes()[..], &crcs_per_block.to_be_bytes(), &Md5::digest(digests)].concat(),
        }
    }

    /// From each block's length and digest.
    fn combine(mode: ChecksumMode, blocks: &[(u64, BlockChecksumResponse)]) -> Result<FileChecksum, &'static str> {
        let Some((_, first)) = blocks.first() else { return Ok(Self::md5(0, 0, ChecksumType::Crc32, Vec::new())) };
        let kind = first.crc_type();
        let mut composite = Composite::new(kind).ok_or("it was written without checksums")?;
        let differs = |block: &BlockChecksumResponse| {
            block.crc_type() != kind || mode == ChecksumMode::Md5 && block.bytes_per_crc != first.bytes_per_crc
        };
        if blocks.iter().any(|(_, block)| differs(block)) {
            return Err("its blocks have different kinds of checksum");
        }
        if mode == ChecksumMode::Md5 {
            let crcs_per_block = if blocks.len() > 1 { first.crc_count } else { 0 };
            let digests = blocks.iter().flat_map(|(_, block)| block.digest.iter().copied()).collect();
            return Ok(Self::md5(first.bytes_per_crc, crcs_per_block, kind, digests));
        }
        for (length_bytes, block) in blocks {
            let crc = block.digest[..].try_into().map_err(|_| "a DataNode cannot compute composite CRCs")?;
            composite.append(u32::from_be_bytes(crc), *length_bytes);
        }
        let algorithm = format!("COMPOSITE-{}", kind.as_str_name());
        Ok(FileChecksum { algorithm, bytes: composite.take().to_be_bytes().into() })
    }
}

impl Client {
    /// A file's checksum, of the kind that `dfs.checksum.combine.mode` names.
    pub async fn checksum(&self, path: &DfsPath) -> Result<FileChecksum> {
        self.checksum_as(path, self.config().checksum_mode).await
    }

    /// A file's checksum, equal to the one that Hadoop computes. An empty file has the same one in both modes.
    ///
    /// ```no_run
    /// # use howdah_client::{ChecksumMode, Client};
    /// # async fn example(client: Client) -> howdah_client::Result<()> {
    /// let original = client.checksum_as(&"/data/a".parse()?, ChecksumMode::CompositeCrc).await?;
    /// let copy = client.checksum_as(&"/backup/a".parse()?, ChecksumMode::CompositeCrc).await?;
    /// assert_eq!(original, copy);
    /// # Ok(()) }
    /// ```
    pub async fn checksum_as(&self, path: &DfsPath, mode: ChecksumMode) -> Result<FileChecksum> {
        let impossible =
            |cause| Error::Refused(Kind::Io.because(format!("{}: Has no checksum, as {cause}", quoted(path))));
        let located = self.locate(path).await?;
        if located.under_construction {
            return Err(impossible("it is still being written"));
        }
        let mut blocks = Vec::new();
        for block in &located.blocks {
            blocks.push((block.block.length(), self.digest_block(path, block, mode).await?));
        }
        FileChecksum::combine(mode, &blocks).map_err(impossible)
    }

    /// Asks each of the block's nodes until one answers.
    async fn digest_block(
        &self,
        path: &DfsPath,
        block: &LocatedBlock,
        mode: ChecksumMode,
    ) -> Result<BlockChecksumResponse> {
        let kind = match mode {
            ChecksumMode::Md5 => BlockChecksumType::Md5OfCrcs,
            ChecksumMode::CompositeCrc => BlockChecksumType::CompositeCrc,
        };
        let header = BlockHeader { block: block.block.clone(), token: Some(block.token.clone()) };
        let options = Some(BlockChecksumOptions { checksum_type: Some(kind.into()), stripe_length: None });
        let mut request = Vec::new();
        Operation::Checksum(BlockChecksum { header, options }).encode(&mut request);

        let mut cause = format!("no DataNode gives the checksum of block {}", block.block.block_id);
        for node in &block.locations {
            match within(self.config().socket_timeout, self.ask_for_digest(&node.id, &request)).await {
                Ok(digest) => return Ok(digest),
                Err(error) => cause += &format!("; {}: {}", node.id.transfer_address(), cause_only(&error)),
            }
        }
        Err(Error::Unreadable { path: path.clone(), offset_bytes: block.offset, cause })
    }

    async fn ask_for_digest(&self, node: &DatanodeId, request: &[u8]) -> io::Result<BlockChecksumResponse> {
        let (connection, response) = self.connections().ask(self.config(), node, request).await?;
        if !response.is_success() {
            return Err(io::Error::other(one_line(response.message())));
        }
        self.connections().keep(node.uuid.clone(), connection);
        response.block_checksum.ok_or_else(|| malformed("the reply holds no checksum"))
    }
}

#[cfg(test)]
mod tests {
    use howdah_wire::checksum::crc32c;

    use super::*;

    fn block(data: &[u8], kind: ChecksumType) -> (u64, BlockChecksumResponse) {
        let digest = crc32c(data).to_be_bytes().into();
        (data.len() as u64, BlockChecksumResponse { digest, crc_type: Some(kind.into()), ..Default::default() })
    }

    #[test]
    fn an_empty_file_has_hadoops_constant() {
        let checksum = FileChecksum::combine(ChecksumMode::CompositeCrc, &[]).unwrap();
        assert_eq!(checksum.algorithm(), "MD5-of-0MD5-of-0CRC32");
        assert_eq!(checksum.hex(), "00000000000000000000000070bc8f4b72a86921468bf8e8441dce51");
    }

    #[test]
    fn blocks_of_one_kind_compose_to_the_crc_of_the_whole() {
        let combine = |last| {
            let blocks = [block(b"12345", ChecksumType::Crc32c), block(b"6789", last)];
            FileChecksum::combine(ChecksumMode::CompositeCrc, &blocks).map(|checksum| checksum.hex())
        };
        assert_eq!(combine(ChecksumType::Crc32c).unwrap(), "e3069283");
        assert!(combine(ChecksumType::Crc32).is_err());
    }
}
