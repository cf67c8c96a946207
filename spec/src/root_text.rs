//! Writing a root of thousands of products, which every commit does, at the speed of a copy.

use crate::document::{Document, Root};
use crate::hash::write_hex;
use crate::{ProductId, Sha256};

const NO_PRODUCTS: &[u8] = br#""products":{}"#;

impl Root {
    /// The bytes that this root would have with `leaves`, which are sorted, as its products.
    pub fn encode_with<'a>(
        mut self,
        leaves: impl ExactSizeIterator<Item = (&'a ProductId, &'a Sha256)>,
    ) -> Vec<u8> {
        self.products.clear();
        let bare = self.encode();
        // Inside a string, those quotes would be escaped.
        let found = bare.windows(NO_PRODUCTS.len()).position(|part| part == NO_PRODUCTS);
        let (before, after) =
            bare.split_at(found.expect("a root has products") + NO_PRODUCTS.len() - 1);
        let mut bytes = Vec::with_capacity(bare.len() + 200 * leaves.len());
        bytes.extend_from_slice(before);
        let mut hex = [0; 64];
        for (product, hash) in leaves {
            write_hex(&hash.0, &mut hex);
            bytes.push(b'"');
            // No character of an id needs escaping.
            bytes.extend_from_slice(product.as_str().as_bytes());
            bytes.extend_from_slice(br#"":{"leaf":"inventory/leaves/"#);
            bytes.extend_from_slice(&hex);
            bytes.extend_from_slice(br#".json","leaf_sha256":""#);
            bytes.extend_from_slice(&hex);
            bytes.extend_from_slice(br#""},"#);
        }
        bytes.pop_if(|last| *last == b',');
        bytes.extend_from_slice(after);
        bytes
    }
}
