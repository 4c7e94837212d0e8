//! An APK's manifest, in Android's binary XML.

const NONE: u32 = u32::MAX;

fn chunk(kind: u16, header: u16, body: &[u8]) -> Vec<u8> {
    [&kind.to_le_bytes()[..], &header.to_le_bytes(), &(body.len() as u32 + 8).to_le_bytes(), body]
        .concat()
}

fn words(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

fn string_pool(strings: &[&str], is_utf8: bool) -> Vec<u8> {
    let mut offsets = Vec::new();
    let mut data = Vec::new();
    for string in strings {
        offsets.push(data.len() as u32);
        if is_utf8 {
            data.extend([string.len() as u8; 2].into_iter().chain(string.bytes()).chain([0]));
        } else {
            let units = [string.len() as u16].into_iter().chain(string.encode_utf16()).chain([0]);
            data.extend(units.flat_map(u16::to_le_bytes));
        }
    }
    data.resize(data.len().next_multiple_of(4), 0);
    let count = strings.len() as u32;
    chunk(
        1,
        28,
        &[words(&[count, 0, u32::from(is_utf8) << 8, 28 + 4 * count, 0]), words(&offsets), data]
            .concat(),
    )
}

/// Names and values are indexes into the string pool.
fn element(name: u32, attributes: &[(u32, u32)]) -> Vec<u8> {
    let mut body = vec![1, NONE, NONE, name, 20 << 16 | 20, attributes.len() as u32, 0];
    body.extend(
        attributes.iter().flat_map(|(name, value)| [NONE, *name, *value, 0x0300_0008, *value]),
    );
    chunk(0x102, 16, &words(&body))
}

/// A binary manifest for the package, with this many activities.
pub fn manifest(package: &str, activities: usize, is_utf8: bool) -> Vec<u8> {
    let pool = string_pool(&["manifest", "package", package, "activity"], is_utf8);
    chunk(3, 8, &[pool, element(0, &[(1, 2)]), element(3, &[]).repeat(activities)].concat())
}
