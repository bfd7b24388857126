//! The threads behind one port.
//!
//! tiny_http reads each connection on a thread of its own and queues the requests. Waking a handler
//! costs more than most replies do, so one handler drains that queue. Another is called in when it
//! is about to wait, or when the supervisor finds nobody at the queue, and steps back afterwards.

use std::io::{self, PipeReader, PipeWriter, Write};
use std::net::{Ipv4Addr, TcpListener};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use crossbeam::channel::{self, Receiver, Sender};
use crossbeam::sync::{Parker, Unparker};

use super::exchange::{self, Handler};
use crate::platform;

/// How long a reply that turns out to be slow can hold up the others.
const PATIENCE: Duration = Duration::from_millis(4);
/// How long a handler looks for another request before it sleeps.
const LINGER: Duration = Duration::from_micros(100);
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
    /// The supervisor sleeps until the next request.
    dozing: AtomicBool,
    /// Nothing accepts connections.
    deaf: AtomicBool,
    stopped: AtomicBool,
}

/// One tiny_http server and its handlers. An accept error ends its accepting for good, but its open
/// connections still bring requests, so it stays beside its successor.
struct Crew {
    server: tiny_http::Server,
    shared: Arc<Shared>,
    /// A handler is waiting for the next request, or is on its way to.
    staffed: AtomicBool,
    /// Has no capacity: a send succeeds only if a spare handler is waiting.
    spares: (Sender<()>, Receiver<()>),
}

impl Listener {
    pub fn new(socket: TcpListener, handler: Arc<dyn Handler>) -> io::Result<Self> {
        let parker = Parker::new();
        let shared = Shared {
            handler,
            supervisor: parker.unparker().clone(),
            dozing: false.into(),
            deaf: false.into(),
            stopped: false.into(),
        };
        Ok(Self { socket, shared: Arc::new(shared), parker: parker.into(), alarm: io::pipe()? })
    }

    pub fn stop(&self) {
        self.shared.stopped.store(true, SeqCst);
        self.shared.supervisor.unpark();
        (&self.alarm.1).write_all(&[0]).ok();
    }

    /// Keeps the port answering until [`Listener::stop`].
    pub fn supervise(&self) {
        let Ok(parker) = self.parker.lock() else { return };
        let Shared { dozing, deaf, stopped, .. } = &*self.shared;
        // tiny_http starts five threads, which a run that never calls this server should not pay for.
        platform::wait_for_client(&self.socket, &self.alarm.0);
        if stopped.load(SeqCst) {
            return;
        }
        let mut crews = Vec::from_iter(self.listen());
        while !stopped.load(SeqCst) {
            if deaf.load(SeqCst) {
                parker.park_timeout(LISTEN_AGAIN_AFTER);
                let spare = (0..DESCRIPTORS_TO_RESUME).map(|_| self.socket.try_clone());
                if spare.collect::<io::Result<Vec<_>>>().map(drop).is_ok() {
                    crews.extend(self.listen());
                }
            } else {
                dozing.store(true, SeqCst);
                if crews.iter().all(|crew| crew.staffed.load(SeqCst)) {
                    parker.park();
                }
                dozing.store(false, SeqCst);
                if !stopped.load(SeqCst) && !deaf.load(SeqCst) {
                    parker.park_timeout(PATIENCE);
                }
            }
            crews.iter().for_each(Crew::staff_queue);
        }
        for crew in crews {
            crew.server.unblock();
        }
    }

    fn listen(&self) -> Option<Arc<Crew>> {
        self.shared.deaf.store(true, SeqCst);
        let socket = self.socket.try_clone().ok()?;
        let crew = Arc::new(Crew {
            server: tiny_http::Server::from_listener(socket, None).ok()?,
            shared: Arc::clone(&self.shared),
            staffed: false.into(),
            spares: channel::bounded(0),
        });
        self.shared.deaf.store(false, SeqCst);
        crew.staff_queue();
        Some(crew)
    }
}

impl Crew {
    /// Sends a handler to the queue if none is there.
    fn staff_queue(self: &Arc<Self>) {
        if self.shared.stopped.load(SeqCst) || !self.claim_queue() {
            return;
        }
        if self.spares.0.try_send(()).is_err() {
            let crew = Arc::clone(self);
            if thread::Builder::new().stack_size(STACK_SIZE).spawn(move || crew.work()).is_err() {
                // The supervisor tries again.
                self.staffed.store(false, SeqCst);
            }
        }
    }

    fn claim_queue(&self) -> bool {
        !self.staffed.swap(true, SeqCst)
    }

    /// In one client's run of calls, the next comes sooner than a sleeping thread could be woken for
    /// it. With many clients, looking for it would only take the processor from them.
    fn await_next_call(&self) -> io::Result<tiny_http::Request> {
        let start = Instant::now();
        while start.elapsed() < LINGER && !self.shared.stopped.load(SeqCst) {
            if let Some(request) = self.server.try_recv()? {
                return Ok(request);
            }
            thread::yield_now();
        }
        if self.shared.stopped.load(SeqCst) {
            // Looking may have taken the one wake-up that stopping leaves in the queue.
            return Err(io::ErrorKind::Interrupted.into());
        }
        self.server.recv()
    }

    fn work(self: Arc<Self>) {
        let Shared { handler, supervisor, dozing, deaf, stopped } = &*self.shared;
        let (mut last_client, mut is_one_client) = (None, false);
        loop {
            let received = if is_one_client { self.await_next_call() } else { self.server.recv() };
            self.staffed.store(false, SeqCst);
            if stopped.load(SeqCst) {
                return;
            }
            match received {
                Ok(request) => {
                    let client = request.remote_addr().copied();
                    is_one_client = std::mem::replace(&mut last_client, client) == client;
                    if dozing.swap(false, SeqCst) {
                        supervisor.unpark();
                    }
                    exchange::answer(request, &**handler, &|| self.staff_queue());
                }
                Err(_) => {
                    deaf.store(true, SeqCst);
                    supervisor.unpark();
                }
            }
            if !self.claim_queue() && self.spares.1.recv_timeout(SPARE_LIFETIME).is_err() {
                return;
            }
        }
    }
}
