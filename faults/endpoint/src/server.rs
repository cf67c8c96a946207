//! The listener, and the future that turns a client's requests into steps.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::task::Poll;
use std::time::{Duration, Instant};

use futures::future::LocalBoxFuture;
use mio::net::TcpListener;
use mio::{Events, Interest, Token};
use stocktake_faults::{Handle, normalised};

use crate::connection::Connection;
use crate::http::{Request, Response};
use crate::objects::{Failure, Staged, Target};
use crate::{Activity, Dialect, azure, s3};

const ACCOUNT: &str = "devstoreaccount1";
/// Clients want a key in base64. Nothing checks it.
const KEY: &str = "c3RvY2t0YWtl";
/// How often a running client is asked whether it has gone to sleep.
const GLANCE: Duration = Duration::from_micros(40);

/// Why a client cannot be served any further.
#[derive(Debug, thiserror::Error)]
pub enum Stop {
    #[error("it neither answered nor sent a storage request for {0:?}")]
    Silent(Duration),
    #[error("it sent a request that the endpoint does not implement: {0}")]
    Unsupported(String),
    #[error("the endpoint's socket failed: {0}")]
    Io(#[from] io::Error),
}

/// A port on 127.0.0.1 that speaks both protocols to one client.
pub struct Endpoint {
    sockets: Sockets,
    address: SocketAddr,
    buckets: Vec<String>,
    staged: RefCell<Staged>,
    waker: Arc<mio::Waker>,
}

struct Sockets {
    poll: mio::Poll,
    events: Events,
    listener: TcpListener,
    connections: BTreeMap<u64, Connection>,
    accepted: u64,
    arrived: Vec<(u64, Request)>,
}

impl Endpoint {
    /// Listens on a free port. The world's store *n* is the bucket, or container, `buckets[n]`.
    pub fn bind(buckets: &[&str]) -> io::Result<Self> {
        let poll = mio::Poll::new()?;
        let mut listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0).into())?;
        poll.registry().register(&mut listener, Token(0), Interest::READABLE)?;
        let waker = Arc::new(mio::Waker::new(poll.registry(), Token(1))?);
        let address = listener.local_addr()?;
        let (events, connections) = (Events::with_capacity(64), BTreeMap::new());
        let sockets =
            Sockets { poll, events, listener, connections, accepted: 0, arrived: Vec::new() };
        let buckets = buckets.iter().map(|&name| name.into()).collect();
        Ok(Self { sockets, address, buckets, staged: RefCell::default(), waker })
    }

    /// The variables that point the usual clients here.
    pub fn environment(&self) -> Vec<(&'static str, String)> {
        let url = format!("http://{}", self.address);
        let connection = format!(
            "DefaultEndpointsProtocol=http;AccountName={ACCOUNT};AccountKey={KEY};\
             BlobEndpoint={url}/{ACCOUNT}"
        );
        vec![
            ("AZURE_STORAGE_CONNECTION_STRING", connection),
            ("AZURE_STORAGE_ENDPOINT", format!("{url}/{ACCOUNT}")),
            ("AZURE_STORAGE_ACCOUNT_NAME", ACCOUNT.into()),
            ("AZURE_STORAGE_ACCOUNT_KEY", KEY.into()),
            ("AZURE_ALLOW_HTTP", "true".into()),
            ("AWS_ENDPOINT_URL", url),
            ("AWS_ACCESS_KEY_ID", "stocktake".into()),
            ("AWS_SECRET_ACCESS_KEY", KEY.into()),
            ("AWS_REGION", "us-east-1".into()),
            ("AWS_DEFAULT_REGION", "us-east-1".into()),
            ("AWS_ALLOW_HTTP", "true".into()),
            ("AWS_EC2_METADATA_DISABLED", "true".into()),
            ("NO_PROXY", "127.0.0.1".into()),
            ("no_proxy", "127.0.0.1".into()),
        ]
    }

    /// A function for another thread to call when `finished` may have something new to say.
    pub fn notifier(&self) -> impl Fn() + Send + 'static {
        let waker = self.waker.clone();
        move || drop(waker.wake())
    }

    /// Drops staged blocks and parts, before the client moves to another world.
    pub fn reset(&mut self) {
        self.staged.take();
    }

    /// Answers the client's requests from `world` until `finished` gives a value. Writes that the
    /// client has sent and not waited for then land late.
    pub async fn serve<T>(
        &mut self,
        world: &Handle,
        activity: &mut Activity,
        patience: Duration,
        mut finished: impl FnMut() -> Option<T>,
    ) -> Result<T, Stop> {
        let Self { sockets, buckets, staged, .. } = self;
        let (buckets, staged) = (&*buckets, &*staged);
        let mut steps: Vec<(u64, LocalBoxFuture<'_, _>)> = Vec::new();
        let mut result = None;
        let mut is_settled = false;
        let served = std::future::poll_fn(|context| {
            loop {
                let mut at = 0;
                while let Some((connection, step)) = steps.get_mut(at) {
                    let Poll::Ready(reply) = step.as_mut().poll(context) else {
                        at += 1;
                        continue;
                    };
                    sockets.reply(*connection, reply?);
                    drop(steps.remove(at));
                    is_settled = false;
                }
                if let Some(result) = result.take_if(|_| is_settled) {
                    return Poll::Ready(Ok(result));
                } else if is_settled {
                    return Poll::Pending;
                }
                sockets.settle(activity, patience, || {
                    result = result.take().or_else(&mut finished);
                    result.is_some() || !steps.is_empty()
                })?;
                is_settled = true;
                let mut arrived = std::mem::take(&mut sockets.arrived);
                if arrived.len() > 1 {
                    arrived.sort_by_cached_key(|(_, request)| rank(world, buckets, request));
                }
                for (connection, request) in arrived {
                    steps.push((connection, Box::pin(answer(world, buckets, staged, request))));
                }
            }
        })
        .await;
        sockets.connections.retain(|_, connection| !connection.is_waiting());
        served
    }
}

impl Sockets {
    /// Blocks until the client is idle and there is something to do: a request has arrived, or
    /// `has_work` says so.
    fn settle(
        &mut self,
        activity: &mut Activity,
        patience: Duration,
        mut has_work: impl FnMut() -> bool,
    ) -> Result<(), Stop> {
        let mut moved_at = Instant::now();
        loop {
            let is_ready = (has_work() || !self.arrived.is_empty())
                && !self.connections.values().any(Connection::is_midway);
            let Some(left) = patience.checked_sub(moved_at.elapsed()) else {
                return Err(Stop::Silent(patience));
            };
            let is_idle = is_ready && activity.is_idle(moved_at.elapsed());
            if self.advance(if is_ready { Duration::ZERO } else { left })? {
                moved_at = Instant::now();
            } else if is_idle {
                has_work();
                return Ok(());
            } else if is_ready {
                std::thread::sleep(GLANCE);
            }
        }
    }

    /// Waits up to `timeout` for a socket, and says whether anything happened.
    fn advance(&mut self, timeout: Duration) -> io::Result<bool> {
        match self.poll.poll(&mut self.events, Some(timeout)) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => return Ok(true),
            polled => polled?,
        }
        if self.events.is_empty() {
            return Ok(false);
        }
        while self.events.iter().any(|event| event.token() == Token(0)) {
            let mut stream = match self.listener.accept() {
                Ok((stream, _)) => stream,
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => break,
                Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => continue,
                Err(error) => return Err(error),
            };
            let _ = stream.set_nodelay(true);
            let both = Interest::READABLE | Interest::WRITABLE;
            self.poll.registry().register(&mut stream, Token(1), both)?;
            self.accepted += 1;
            self.connections.insert(self.accepted, Connection::new(stream));
        }
        self.connections.retain(|&id, connection| {
            self.arrived.extend(connection.advance().map(|request| (id, request)));
            !connection.is_closed
        });
        Ok(true)
    }

    /// Sends a reply or, given none, hangs up.
    fn reply(&mut self, id: u64, bytes: Option<Vec<u8>>) {
        match (self.connections.get_mut(&id), bytes) {
            (Some(connection), Some(bytes)) => connection.reply(&bytes),
            _ => drop(self.connections.remove(&id)),
        }
    }
}

/// Splits a path into the protocol, the bucket's name and the key.
pub(crate) fn route(path: &str) -> (Dialect, &str, &str) {
    let (dialect, path) = match path.strip_prefix(ACCOUNT).and_then(|p| p.strip_prefix('/')) {
        Some(rest) => (Dialect::Azure, rest),
        None => (Dialect::S3, path),
    };
    let (bucket, key) = path.split_once('/').unwrap_or((path, ""));
    (dialect, bucket, key)
}

/// An order for requests that arrive together which depends neither on timing nor on random ids.
fn rank(world: &Handle, buckets: &[String], request: &Request) -> impl Ord + use<> {
    let (_, name, key) = route(&request.path);
    let bucket = buckets.iter().position(|known| known == name);
    let born = bucket.and_then(|at| world.inspect(at as u8, |all| all.get(key).map(|o| o.born)));
    let query: Vec<_> = request.query.iter().map(|(k, v)| (k.clone(), normalised(v))).collect();
    let body = normalised(&String::from_utf8_lossy(&request.body[..request.body.len().min(4096)]));
    let path = request.path.clone();
    (request.method.clone(), normalised(&path), born, query, body, path)
}

/// The bytes of the reply; none if the connection is to close instead.
async fn answer(
    world: &Handle,
    buckets: &[String],
    staged: &RefCell<Staged>,
    request: Request,
) -> Result<Option<Vec<u8>>, Stop> {
    let (dialect, name, key) = route(&request.path);
    let answered = match buckets.iter().position(|known| known == name) {
        Some(bucket) => {
            let target = Target { world, buckets, bucket: bucket as u8, key, staged };
            match dialect {
                Dialect::Azure => azure::answer(target, &request).await,
                Dialect::S3 => s3::answer(target, &request).await,
            }
        }
        None => Err(Failure::NoBucket),
    };
    let response: Response = match (answered, dialect) {
        (Ok(response), _) => response,
        (Err(Failure::Timeout), _) => return Ok(None),
        (Err(Failure::Unsupported(what)), _) => {
            let names: Vec<_> = request.query.iter().map(|(name, _)| name.as_str()).collect();
            let query = if names.is_empty() { "".into() } else { format!("?{}", names.join("&")) };
            let Request { method, path, .. } = &request;
            return Err(Stop::Unsupported(format!("{what}, in {method} /{path}{query}")));
        }
        (Err(failure), Dialect::Azure) => azure::refusal(failure),
        (Err(failure), Dialect::S3) => s3::refusal(failure),
    };
    Ok(Some(response.encode(world.now_micros(), request.method != "HEAD")))
}
