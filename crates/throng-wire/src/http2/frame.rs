//! HTTP/2 frames (RFC 9113, 4 and 6).

pub const DATA: u8 = 0;
pub const HEADERS: u8 = 1;
pub const RESET: u8 = 3;
pub const SETTINGS: u8 = 4;
pub const PUSH_PROMISE: u8 = 5;
pub const PING: u8 = 6;
pub const GO_AWAY: u8 = 7;
pub const WINDOW_UPDATE: u8 = 8;
pub const CONTINUATION: u8 = 9;

pub const END_STREAM: u8 = 1;
pub const ACK: u8 = 1;
pub const END_HEADERS: u8 = 4;
const PADDED: u8 = 8;
const PRIORITY: u8 = 0x20;

pub const NO_ERROR: u32 = 0;
pub const REFUSED_STREAM: u32 = 7;
pub const CANCEL: u32 = 8;
pub const HTTP_1_1_REQUIRED: u32 = 13;

/// The size that every peer accepts, and the only one that we use or allow.
pub const LARGEST: usize = 16_384;
const HEAD: usize = 9;

/// One frame, borrowed from the bytes that were read.
pub struct Frame<'a> {
    pub kind: u8,
    pub flags: u8,
    pub stream: u32,
    pub payload: &'a [u8],
}

impl<'a> Frame<'a> {
    /// Takes one frame off the front, once all of it has arrived.
    pub fn split(input: &mut &'a [u8]) -> Result<Option<Self>, &'static str> {
        let Some((head, rest)) = input.split_first_chunk::<HEAD>() else { return Ok(None) };
        let length = u32::from_be_bytes([0, head[0], head[1], head[2]]) as usize;
        if length > LARGEST {
            return Err("a frame is too large, or the server does not speak HTTP/2");
        }
        let Some((payload, rest)) = rest.split_at_checked(length) else { return Ok(None) };
        *input = rest;
        let stream = u32::from_be_bytes([head[5] & 127, head[6], head[7], head[8]]);
        Ok(Some(Self { kind: head[3], flags: head[4], stream, payload }))
    }

    pub fn has(&self, flag: u8) -> bool {
        self.flags & flag != 0
    }

    /// The payload of DATA or HEADERS, without padding and priority.
    pub fn content(&self) -> Result<&'a [u8], &'static str> {
        let padding = self
            .payload
            .first()
            .filter(|_| self.has(PADDED))
            .map_or(0, |length| usize::from(*length));
        let start = usize::from(self.has(PADDED))
            + if self.kind == HEADERS && self.has(PRIORITY) { 5 } else { 0 };
        self.payload
            .get(start..self.payload.len().saturating_sub(padding))
            .ok_or("a frame's padding is too long")
    }

    pub fn number(&self, offset: usize) -> Result<u32, &'static str> {
        let bytes = self
            .payload
            .get(offset..)
            .and_then(<[u8]>::first_chunk)
            .ok_or("a frame is too short")?;
        Ok(u32::from_be_bytes(*bytes))
    }
}

pub fn put(out: &mut Vec<u8>, kind: u8, flags: u8, stream: u32, payload: &[u8]) {
    let [_, a, b, c] = (payload.len() as u32).to_be_bytes();
    let [d, e, f, g] = stream.to_be_bytes();
    out.extend_from_slice(&[a, b, c, kind, flags, d, e, f, g]);
    out.extend_from_slice(payload);
}

pub fn error_name(code: u32) -> String {
    const NAMES: &str = "NO_ERROR PROTOCOL_ERROR INTERNAL_ERROR FLOW_CONTROL_ERROR SETTINGS_TIMEOUT STREAM_CLOSED \
        FRAME_SIZE_ERROR REFUSED_STREAM CANCEL COMPRESSION_ERROR CONNECT_ERROR ENHANCE_YOUR_CALM INADEQUATE_SECURITY \
        HTTP_1_1_REQUIRED";
    NAMES.split(' ').nth(code as usize).map_or_else(|| format!("error {code}"), str::to_owned)
}
