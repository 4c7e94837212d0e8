//! Answers every HTTP request after a known delay, for the benchmark of accuracy.
//!
//! Usage: `delay_server MICROSECONDS SECONDS`. It prints its port, and serves for that many
//! seconds. It busy-polls, so that waking up adds no delay. Then it prints the median and p99 of
//! its actual delays, in milliseconds.

use std::collections::VecDeque;
use std::io::{Read, Write};
use std::time::{Duration, Instant};

use mio::net::TcpListener;
use mio::{Events, Interest, Poll, Token};

const LISTENER: Token = Token(usize::MAX);

fn main() -> std::io::Result<()> {
    let argument = |index| {
        std::env::args().nth(index).and_then(|text| text.parse().ok()).expect("two numbers")
    };
    let delay = Duration::from_micros(argument(1));
    let end = Instant::now() + Duration::from_secs(argument(2));
    let mut poll = Poll::new()?;
    let mut events = Events::with_capacity(8);
    let mut listener = TcpListener::bind(([127, 0, 0, 1], 0).into())?;
    socket2::SockRef::from(&listener).listen(16384)?;
    poll.registry().register(&mut listener, LISTENER, Interest::READABLE)?;
    println!("{}", listener.local_addr()?.port());

    let mut connections = Vec::new();
    let mut waiting = VecDeque::new();
    let mut given = Vec::with_capacity(1 << 22);
    while Instant::now() < end {
        poll.poll(&mut events, Some(Duration::ZERO))?;
        for event in &events {
            if event.token() == LISTENER {
                while let Ok((mut connection, _)) = listener.accept() {
                    poll.registry().register(
                        &mut connection,
                        Token(connections.len()),
                        Interest::READABLE,
                    )?;
                    connections.push(connection);
                }
            } else if (&connections[event.token().0])
                .read(&mut [0; 512])
                .is_ok_and(|count| count > 0)
            {
                waiting.push_back((Instant::now(), event.token().0));
            }
        }
        while let Some((asked, connection)) =
            waiting.pop_front_if(|(asked, _)| asked.elapsed() >= delay)
        {
            given.push(asked.elapsed());
            let _ =
                connections[connection].write(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok");
        }
    }
    given.sort_unstable();
    let millis = |percent: usize| {
        given.get(given.len() * percent / 100).map_or(0.0, |delay| delay.as_secs_f64() * 1e3)
    };
    println!("{} {}", millis(50), millis(99));
    Ok(())
}
