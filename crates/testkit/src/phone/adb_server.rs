//! A stand-in for the adb server, for tests that must run without adb.

use std::io::{self, Read, Write};
use std::net::TcpStream;

use super::Phone;
use super::commands::input_size;

/// Starts the server, and returns its port. The phones are `phone-1`, `phone-2` and so on.
pub fn adb_server(phones: &[Phone]) -> u16 {
    let phones: Vec<_> =
        (1..).map(|number| format!("phone-{number}")).zip(phones.iter().cloned()).collect();
    super::listen(move |client| serve(client, &phones))
}

fn request(client: &mut TcpStream) -> io::Result<String> {
    let mut length = [0; 4];
    client.read_exact(&mut length)?;
    let mut text = vec![
        0;
        usize::from_str_radix(&String::from_utf8_lossy(&length), 16)
            .map_err(io::Error::other)?
    ];
    client.read_exact(&mut text)?;
    String::from_utf8(text).map_err(io::Error::other)
}

fn serve(mut client: TcpStream, phones: &[(String, Phone)]) -> io::Result<()> {
    let service = request(&mut client)?;
    if service == "host:devices" {
        let list: String = phones.iter().map(|(serial, _)| format!("{serial}\tdevice\n")).collect();
        return write!(client, "OKAY{:04x}{list}", list.len());
    }
    let phone =
        phones.iter().find(|(serial, _)| service.strip_prefix("host:transport:") == Some(serial));
    let Some((_, phone)) = phone.filter(|(_, phone)| phone.device().try_connect()) else {
        return client.write_all(b"FAIL000edevice offline");
    };
    client.write_all(b"OKAY")?;
    let service = request(&mut client)?;
    let command =
        service.strip_prefix("exec:").ok_or_else(|| io::Error::other("only exec: is simulated"))?;
    client.write_all(b"OKAY")?;
    let mut input = vec![0; input_size(command)];
    client.read_exact(&mut input)?;
    let output = phone.device().run(command, &input);
    client.write_all(&output)
}
