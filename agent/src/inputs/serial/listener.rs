//! Cuts what a port hears into lines. It reads on while the input is paused: if the kernel's buffer
//! overflowed, the start of one weight would be joined to the end of another.

use std::io::{self, ErrorKind};
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::sync::mpsc;
use tokio::time::{Instant, timeout};
use tokio_serial::SerialStream;

use crate::modbus::Line;
use crate::runtime::until;

/// Above what the largest QR code holds.
const LONGEST_LINE: usize = 8 << 10;
const TOO_LONG: &str = "the line is longer than 8 KiB; check `baud` and `line_end`";
/// CR, LF, STX and ETX.
const USUAL_ENDS: &[u8] = b"\r\n\x02\x03";
/// Longer than a USB adapter holds bytes back.
const QUIET: Duration = Duration::from_millis(40);

/// A line, or why there is none.
pub type Heard = Result<Vec<u8>, String>;

#[derive(Clone)]
pub struct Framing {
    pub line_end: Option<String>,
    pub end_after: Option<Duration>,
    /// With how often to send it.
    pub request: Option<(String, Duration)>,
}

pub struct Listener {
    port: SerialStream,
    framing: Framing,
    lines: mpsc::Sender<Heard>,
    line: Vec<u8>,
    /// The start of this line is missing, so it gives no row.
    is_torn: bool,
    dropped: u64,
}

impl Listener {
    /// A device that is heard at once may be in the middle of a line: `2.5 kg` of `12.5 kg`.
    pub async fn join(
        port: SerialStream,
        line: Line,
        framing: Framing,
        lines: mpsc::Sender<Heard>,
    ) -> io::Result<Self> {
        let mut this = Self { port, framing, lines, line: Vec::new(), is_torn: true, dropped: 0 };
        let mut bytes = [0; 256];
        match timeout(QUIET + line.time_of(2), this.port.read(&mut bytes)).await {
            Ok(count) => this.hear(&bytes[..count?]),
            Err(_) => this.is_torn = false,
        }
        Ok(this)
    }

    pub async fn run(mut self) -> io::Error {
        let Err(error) = self.listen().await;
        error
    }

    async fn listen(&mut self) -> io::Result<!> {
        let (mut bytes, mut last_heard) = ([0; 1_024], Instant::now());
        let mut request_due = self.framing.request.as_ref().map(|_| last_heard);
        loop {
            let is_in_line = self.is_torn || !self.line.is_empty();
            let line_ends = self.framing.end_after.filter(|_| is_in_line).map(|it| last_heard + it);
            tokio::select! {
                biased;
                room = self.lines.clone().reserve_owned(), if self.dropped > 0 => {
                    let count = std::mem::take(&mut self.dropped);
                    let reason = format!("{count} lines were dropped while the input was paused");
                    room.map_err(io::Error::other)?.send(Err(reason));
                }
                count = self.port.read(&mut bytes) => match count? {
                    0 => return Err(ErrorKind::UnexpectedEof.into()),
                    count => {
                        self.hear(&bytes[..count]);
                        last_heard = Instant::now();
                    }
                },
                () = until(line_ends) => self.end_line(),
                () = until(request_due) => {
                    let Some((request, poll)) = &self.framing.request else { continue };
                    request_due = Some(Instant::now() + *poll);
                    self.port.write_all(request.as_bytes()).await?;
                }
            }
        }
    }

    fn hear(&mut self, bytes: &[u8]) {
        for byte in bytes {
            self.line.push(*byte);
            let end = match &self.framing.line_end {
                Some(end) => end.as_bytes(),
                None if USUAL_ENDS.contains(byte) => std::slice::from_ref(byte),
                None => b"\n",
            };
            if self.line.ends_with(end) {
                self.line.truncate(self.line.len() - end.len());
                self.end_line();
            } else if self.line.len() > LONGEST_LINE + end.len() {
                self.line.drain(..LONGEST_LINE);
                if !std::mem::replace(&mut self.is_torn, true) {
                    self.pass_on(Err(TOO_LONG.to_owned()));
                }
            }
        }
    }

    fn end_line(&mut self) {
        let line = std::mem::take(&mut self.line);
        if !std::mem::take(&mut self.is_torn) && !line.is_empty() {
            self.pass_on(Ok(line));
        }
    }

    fn pass_on(&mut self, heard: Heard) {
        self.dropped += u64::from(self.lines.try_send(heard).is_err());
    }
}
