//! One socket, which never blocks.

use std::io::{ErrorKind, Read, Write};

use mio::net::TcpStream;

use crate::http::{Malformed, REQUEST_BYTES_MAX, Request};

pub(crate) struct Connection {
    stream: TcpStream,
    received: Vec<u8>,
    /// A request whose body is still arriving.
    head: Option<Request>,
    unsent: Vec<u8>,
    sent: usize,
    /// Its request has been handed on and not yet answered.
    is_waiting: bool,
    pub is_closed: bool,
}

impl Connection {
    pub fn new(stream: TcpStream) -> Self {
        let (received, unsent) = (Vec::new(), Vec::new());
        Self { stream, received, head: None, unsent, sent: 0, is_waiting: false, is_closed: false }
    }

    /// Moves what bytes it can, and returns the next request once it is whole. A request that is
    /// cut short is never returned.
    pub fn advance(&mut self) -> Option<Request> {
        self.flush();
        let mut buffer = [0; 16 << 10];
        while !self.is_closed {
            match self.stream.read(&mut buffer) {
                Ok(length) if length > 0 && self.received.len() < 2 * REQUEST_BYTES_MAX => {
                    self.received.extend_from_slice(&buffer[..length]);
                }
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                _ => self.is_closed = true,
            }
        }
        self.next_request().unwrap_or_else(|Malformed| {
            self.send(b"HTTP/1.1 400 Bad Request\r\nContent-Length: 0\r\n\r\n");
            self.is_closed = true;
            None
        })
    }

    fn next_request(&mut self) -> Result<Option<Request>, Malformed> {
        if self.is_waiting {
            return Ok(None);
        }
        if self.head.is_none() {
            let Some((head, length)) = Request::head(&self.received)? else { return Ok(None) };
            self.received.drain(..length);
            if head.header("expect").is_some() {
                self.send(b"HTTP/1.1 100 Continue\r\n\r\n");
            }
            self.head = Some(head);
        }
        let Some(head) = &mut self.head else { return Ok(None) };
        let Some(length) = head.read_body(&self.received)? else { return Ok(None) };
        self.received.drain(..length);
        self.is_waiting = true;
        Ok(self.head.take())
    }

    /// Whether part of a request or of a reply is still on its way.
    pub fn is_midway(&self) -> bool {
        self.head.is_some() || !self.received.is_empty() || !self.unsent.is_empty()
    }

    pub fn is_waiting(&self) -> bool {
        self.is_waiting
    }

    pub fn reply(&mut self, bytes: &[u8]) {
        self.is_waiting = false;
        self.send(bytes);
    }

    fn send(&mut self, bytes: &[u8]) {
        self.unsent.extend_from_slice(bytes);
        self.flush();
    }

    fn flush(&mut self) {
        while self.sent < self.unsent.len() && !self.is_closed {
            match self.stream.write(&self.unsent[self.sent..]) {
                Ok(length) if length > 0 => self.sent += length,
                Err(error) if error.kind() == ErrorKind::WouldBlock => return,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                _ => self.is_closed = true,
            }
        }
        self.unsent.clear();
        self.sent = 0;
    }
}
