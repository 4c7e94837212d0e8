//! Element names that compare in one step, since a scan compares thousands of them for each reply.

/// A name as written, with its first eight bytes packed into a number.
#[derive(Clone, Copy, Debug)]
pub struct Name<'a> {
    pub text: &'a str,
    pub prefix_bytes: u64,
}

impl<'a> Name<'a> {
    #[inline(always)]
    pub fn exact(text: &'a str) -> Self {
        let start = text.as_bytes().iter().take(8);
        let prefix_bytes = start.fold(0, |packed, &byte| packed << 8 | u64::from(byte));
        Self { text, prefix_bytes }
    }

    /// For HTML, whose names are taken in lower case.
    #[inline(always)]
    pub fn lowered(text: &'a str) -> Self {
        let start = text.as_bytes().iter().take(8).map(u8::to_ascii_lowercase);
        let prefix_bytes = start.fold(0, |packed, byte| packed << 8 | u64::from(byte));
        Self { text, prefix_bytes }
    }

    /// For two names that are both [`Self::lowered`].
    #[inline(always)]
    pub fn equals_in_any_case(self, other: Self) -> bool {
        self.prefix_bytes == other.prefix_bytes
            && self.text.len() == other.text.len()
            && (self.text.len() <= 8 || self.text.eq_ignore_ascii_case(other.text))
    }

    /// One of `2^BITS` slots of a table.
    #[inline(always)]
    pub fn slot<const BITS: u32>(self) -> usize {
        (self.prefix_bytes.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - BITS)) as usize
    }
}
