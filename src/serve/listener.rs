//! The threads behind one port.
//!
//! tiny_http reads each connection on a thread of its own and queues the requests. Waking a handler
//! costs more than most replies do, so one handler drains that queue. A second one takes over when the
//! first is about to wait, or when the supervisor finds nobody at the queue.

use std::io::{self, PipeReader, PipeWriter, Write};
use std::net::{Ipv4Addr, TcpListener};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use crossbeam::channel::{self, Receiver, Sender};
use crossbeam::sync::{Parker, Unparker};

use super::exchange::{self, Handler};
use crate::platform;

/// How long a reply that turns out to be slow can hold up the others.
const MAX_HOLD_UP: Duration = Duration::from_millis(4);
const LISTEN_AGAIN_AFTER: Duration = Duration::from_millis(100);
/// Enough to accept a few connections, which take two descriptors each.
const DESCRIPTORS_TO_RESUME: usize = 8;
const SPARE_LIFETIME: Duration = Duration::from_secs(10);
/// Frees the handler of a client that has stopped reading.
const WRITE_TIMEOUT: Duration = Duration::from_secs(60);
/// Room for the deepest template and the deepest value that the limits allow.
const STACK_SIZE: usize = 16 * crate::limits::MIB;

pub fn bind(host: &str, port: u16) -> io::Result<TcpListener> {
    // An empty container has no hosts file to look this name up in.
    let socket = if host.eq_ignore_ascii_case("localhost") {
        TcpListener::bind((Ipv4Addr::LOCALHOST, port))
    } else {
        platform::prepare_name_lookups();
        TcpListener::bind((host, port))
    };
    platform::configure_accepted_sockets(socket?, WRITE_TIMEOUT)
}

pub struct Listener {
    socket: TcpListener,
    shared: Arc<Shared>,
    parker: Mutex<Parker>,
    /// Ends the wait for the first client.
    alarm: (PipeReader, PipeWriter),
}

struct Shared {
    handler: Arc<dyn Handler>,
    supervisor: Unparker,
    /// Whether the supervisor sleeps until the next request.
    is_supervisor_idle: AtomicBool,
    is_accepting: AtomicBool,
    is_stopped: AtomicBool,
}

/// One tiny_http server and its handlers. An accept error ends its accepting for good, but its open
/// connections still bring requests, so it stays beside its successor.
struct HandlerPool {
    server: tiny_http::Server,
    shared: Arc<Shared>,
    /// Whether a handler is waiting for the next request, or is about to.
    is_queue_attended: AtomicBool,
    /// Has no capacity: a send succeeds only if a spare handler is waiting.
    spares: (Sender<()>, Receiver<()>),
}

impl Listener {
    pub fn new(socket: TcpListener, handler: Arc<dyn Handler>) -> io::Result<Self> {
        let parker = Parker::new();
        let shared = Shared {
            handler,
            supervisor: parker.unparker().clone(),
            is_supervisor_idle: false.into(),
            is_accepting: true.into(),
            is_stopped: false.into(),
        };
        Ok(Self { socket, shared: Arc::new(shared), parker: parker.into(), alarm: io::pipe()? })
    }

    pub fn stop(&self) {
        self.shared.is_stopped.store(true, SeqCst);
        self.shared.supervisor.unpark();
        (&self.alarm.1).write_all(&[0]).ok();
    }

    /// Keeps the port answering until [`Listener::stop`].
    pub fn supervise(&self) {
        let Ok(parker) = self.parker.lock() else { return };
        let Shared { is_supervisor_idle, is_accepting, is_stopped, .. } = &*self.shared;
        // tiny_http starts five threads, which a run that never calls this server should not pay for.
        platform::wait_for_client(&self.socket, &self.alarm.0);
        if is_stopped.load(SeqCst) {
            return;
        }
        let mut pools = Vec::from_iter(self.listen());
        while !is_stopped.load(SeqCst) {
            if !is_accepting.load(SeqCst) {
                parker.park_timeout(LISTEN_AGAIN_AFTER);
                let spare = (0..DESCRIPTORS_TO_RESUME).map(|_| self.socket.try_clone());
                if spare.collect::<io::Result<Vec<_>>>().map(drop).is_ok() {
                    pools.extend(self.listen());
                }
            } else {
                is_supervisor_idle.store(true, SeqCst);
                if pools.iter().all(|pool| pool.is_queue_attended.load(SeqCst)) {
                    parker.park();
                }
                is_supervisor_idle.store(false, SeqCst);
                if !is_stopped.load(SeqCst) && is_accepting.load(SeqCst) {
                    parker.park_timeout(MAX_HOLD_UP);
                }
            }
            pools.iter().for_each(HandlerPool::attend_queue);
        }
        for pool in pools {
            pool.server.unblock();
        }
    }

    fn listen(&self) -> Option<Arc<HandlerPool>> {
        self.shared.is_accepting.store(false, SeqCst);
        let socket = self.socket.try_clone().ok()?;
        let pool = Arc::new(HandlerPool {
            server: tiny_http::Server::from_listener(socket, None).ok()?,
            shared: Arc::clone(&self.shared),
            is_queue_attended: false.into(),
            spares: channel::bounded(0),
        });
        self.shared.is_accepting.store(true, SeqCst);
        pool.attend_queue();
        Some(pool)
    }
}

impl HandlerPool {
    /// Sends a handler to the queue if none is there.
    fn attend_queue(self: &Arc<Self>) {
        if self.shared.is_stopped.load(SeqCst) || !self.claim_queue() {
            return;
        }
        if self.spares.0.try_send(()).is_err() {
            let pool = Arc::clone(self);
            if thread::Builder::new().stack_size(STACK_SIZE).spawn(move || pool.work()).is_err() {
                // The supervisor tries again.
                self.is_queue_attended.store(false, SeqCst);
            }
        }
    }

    fn claim_queue(&self) -> bool {
        !self.is_queue_attended.swap(true, SeqCst)
    }

    fn work(self: Arc<Self>) {
        let Shared { handler, supervisor, is_supervisor_idle, is_accepting, is_stopped } =
            &*self.shared;
        loop {
            let received = self.server.recv();
            self.is_queue_attended.store(false, SeqCst);
            if is_stopped.load(SeqCst) {
                return;
            }
            match received {
                Ok(request) => {
                    if is_supervisor_idle.swap(false, SeqCst) {
                        supervisor.unpark();
                    }
                    exchange::answer(request, &**handler, &|| self.attend_queue());
                }
                Err(_) => {
                    is_accepting.store(false, SeqCst);
                    supervisor.unpark();
                }
            }
            if !self.claim_queue() && self.spares.1.recv_timeout(SPARE_LIFETIME).is_err() {
                return;
            }
        }
    }
}
