//! Check digits. Each function takes a number without its separators.

fn digit(byte: &u8) -> u32 {
    u32::from(byte.wrapping_sub(b'0'))
}

fn all_digits(bytes: &[u8]) -> bool {
    bytes.iter().all(u8::is_ascii_digit)
}

/// The digit that follows `body` under Luhn's rule.
pub fn luhn(body: &[u8]) -> u8 {
    let weigh = |(place, value): (usize, u32)| {
        if place % 2 == 0 { value * 2 % 10 + value / 5 } else { value }
    };
    b'0' + (body.iter().rev().map(digit).enumerate().map(weigh).sum::<u32>() * 9 % 10) as u8
}

pub fn has_luhn(number: &[u8]) -> bool {
    number.split_last().is_some_and(|(last, body)| all_digits(body) && luhn(body) == *last)
}

/// An IBAN's remainder, which is 1 if it is valid.
pub fn mod97(iban: &[u8]) -> u32 {
    let values =
        iban[4..].iter().chain(&iban[..4]).filter_map(|byte| char::from(*byte).to_digit(36));
    values.fold(0, |rest, value| (rest * if value < 10 { 10 } else { 100 } + value) % 97)
}

pub fn is_iban(text: &[u8]) -> bool {
    (15..=34).contains(&text.len())
        && text[..2].iter().all(u8::is_ascii_uppercase)
        && all_digits(&text[2..4])
        && !text.iter().any(u8::is_ascii_lowercase)
        && mod97(text) == 1
}

/// ISO 7064 MOD 11-2, as on Chinese resident cards.
pub fn mod11(body: &[u8]) -> u8 {
    b"10X98765432"[body.iter().fold(0, |rest, byte| (rest + digit(byte)) * 2 % 11) as usize]
}

pub fn is_resident_id(text: &[u8]) -> bool {
    let [body @ .., last] = text else { return false };
    body.len() == 17
        && all_digits(body)
        && matches!(
            body[6..13],
            [b'1', b'9', _, _, b'0' | b'1', _, b'0'..=b'3']
                | [b'2', b'0', _, _, b'0' | b'1', _, b'0'..=b'3']
        )
        && mod11(body) == last.to_ascii_uppercase()
}

/// The next digit of a Brazilian CPF.
pub fn cpf(body: &[u8]) -> u8 {
    b'0' + (body.iter().rev().zip(2..).map(|(byte, weight)| digit(byte) * weight).sum::<u32>() * 10
        % 11
        % 10) as u8
}

pub fn is_cpf(text: &[u8]) -> bool {
    text.len() == 11 && all_digits(text) && [cpf(&text[..9]), cpf(&text[..10])] == text[9..]
}

/// The letter of a Spanish DNI.
pub fn dni(body: &[u8]) -> u8 {
    b"TRWAGMYFPDXBNJZSQVHLCKE"
        [body.iter().fold(0, |rest, byte| (rest * 10 + digit(byte)) % 23) as usize]
}

pub fn is_dni(text: &[u8]) -> bool {
    text.len() == 9 && all_digits(&text[..8]) && dni(&text[..8]) == text[8]
}
