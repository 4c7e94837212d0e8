//! The phone's end of adb, for the real adb server to connect to.

use std::collections::HashMap;
use std::io::{self, BufReader, Read, Write};
use std::net::TcpStream;

use super::Phone;
use super::commands::input_size;

const VERSION: u32 = 0x0100_0001;
/// Small, so that screenshots take several messages.
const PAYLOAD: usize = 4096;
const BANNER: &[u8] =
    b"device::ro.product.name=sim;ro.product.model=Sim;ro.product.device=sim;features=cmd";

/// One command that the adb server has opened.
#[derive(Default)]
struct Stream {
    command: String,
    input: Vec<u8>,
    output: Vec<u8>,
}

/// Listens for `adb connect`, and gives the port.
pub fn adbd(phone: &Phone) -> u16 {
    let phone = phone.clone();
    super::listen(move |server| serve(&server, &phone))
}

fn send(
    mut server: &TcpStream,
    command: &[u8; 4],
    first: u32,
    second: u32,
    data: &[u8],
) -> io::Result<()> {
    let command = u32::from_le_bytes(*command);
    let header = [command, first, second, data.len() as u32, 0, !command].map(u32::to_le_bytes);
    server.write_all(&[header.as_flattened(), data].concat())
}

/// Serves one adb server. The phone reuses the server's id for each stream as its own.
fn serve(server: &TcpStream, phone: &Phone) -> io::Result<()> {
    let mut reader = BufReader::new(server);
    let mut streams = HashMap::<u32, Stream>::new();
    loop {
        let mut header = [[0; 4]; 6];
        reader.read_exact(header.as_flattened_mut())?;
        let command = &header[0];
        let id = u32::from_le_bytes(header[1]);
        let mut data = vec![0; u32::from_le_bytes(header[3]) as usize];
        reader.read_exact(&mut data)?;
        match command {
            b"CNXN" => send(server, b"CNXN", VERSION, PAYLOAD as u32, BANNER)?,
            b"OPEN" if !phone.device().try_connect() => return Ok(()),
            b"OPEN" => {
                match String::from_utf8_lossy(&data).trim_end_matches('\0').split_once(':') {
                    Some(("exec" | "shell", line)) => {
                        streams
                            .insert(id, Stream { command: line.to_owned(), ..Stream::default() });
                        send(server, b"OKAY", id, id, &[])?;
                    }
                    _ => send(server, b"CLSE", 0, id, &[])?,
                }
            }
            b"WRTE" => {
                streams.entry(id).and_modify(|stream| stream.input.extend(data));
                send(server, b"OKAY", id, id, &[])?;
            }
            b"CLSE" => drop(streams.remove(&id)),
            _ => {}
        }
        let Some(stream) =
            streams.get_mut(&id).filter(|stream| stream.input.len() >= input_size(&stream.command))
        else {
            continue;
        };
        if command != b"OKAY" {
            stream.output = phone.device().run(&stream.command, &stream.input);
        }
        // One message is in flight until its OKAY.
        if stream.output.is_empty() {
            streams.remove(&id);
            send(server, b"CLSE", id, id, &[])?;
        } else {
            let part: Vec<_> = stream.output.drain(..stream.output.len().min(PAYLOAD)).collect();
            send(server, b"WRTE", id, id, &part)?;
        }
    }
}
