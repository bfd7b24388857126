//! What functions reach beyond their arguments: shared services, and the resources of an attempt.

use std::any::{Any, type_name};
use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use super::value::{Written, forget_caches};
use super::{Error, Result};
use crate::journal::Artifacts;

/// Something that all tests share, such as the HTTP client.
pub trait Service: Any + Send + Sync {
    /// Called once, at the end of the command.
    fn close(&self) {}
}

/// Services by their type, so that the engine need not name them.
#[derive(Default)]
pub struct Services(Vec<Arc<dyn Service>>);

impl Services {
    pub fn with(mut self, service: impl Service) -> Self {
        self.0.push(Arc::new(service));
        self
    }

    fn find<T: Service>(&self) -> Option<Arc<T>> {
        let as_any = |service: &Arc<dyn Service>| Arc::clone(service) as Arc<dyn Any + Send + Sync>;
        self.0.iter().find_map(|service| as_any(service).downcast().ok())
    }

    pub fn close(&self) {
        self.0.iter().for_each(|service| service.close());
    }
}

/// Something that a script opens, such as a page. It stays open until the attempt ends, so that a
/// later script's failure can still show it.
pub trait Resource {
    /// Sees how the test's steps ended, before its cleanup. It may explain a failure, or make one.
    fn review(&self, outcome: Result<()>) -> Result<()> {
        outcome
    }

    /// With `artifacts`, the attempt failed: save evidence there first.
    fn close(&self, artifacts: Option<&Artifacts>) -> Result<()>;
}

/// The surroundings of one test's scripts.
pub struct Context<'a> {
    services: &'a Services,
    /// The attempt's own, which come before the shared ones.
    own_services: RefCell<Services>,
    resources: RefCell<Vec<Rc<dyn Resource>>>,
    slots: RefCell<Vec<Rc<dyn Any>>>,
    pub written: Written,
}

impl<'a> Context<'a> {
    pub fn new(services: &'a Services) -> Self {
        Self {
            services,
            own_services: RefCell::default(),
            resources: RefCell::default(),
            slots: RefCell::default(),
            written: Written::default(),
        }
    }

    pub fn service<T: Service>(&self) -> Result<Arc<T>> {
        let found = self.own_service().or_else(|| self.services.find());
        found.ok_or_else(|| Error::runtime(format_args!("{} is not available", type_name::<T>())))
    }

    pub fn own_service<T: Service>(&self) -> Option<Arc<T>> {
        self.own_services.borrow().find()
    }

    /// It lasts until the attempt ends.
    pub fn add_own_service(&self, service: Arc<dyn Service>) {
        self.own_services.borrow_mut().0.push(service);
    }

    /// The attempt's own `T`, which is made on first use and dropped when the attempt ends.
    pub fn slot<T: Default + 'static>(&self) -> Rc<RefCell<T>> {
        let mut slots = self.slots.borrow_mut();
        if let Some(found) = slots.iter().find_map(|slot| Rc::clone(slot).downcast().ok()) {
            return found;
        }
        let made = Rc::<RefCell<T>>::default();
        slots.push(Rc::clone(&made) as Rc<dyn Any>);
        made
    }

    pub fn close_later(&self, resource: Rc<dyn Resource>) {
        crate::journal::note_unlisted_effect();
        self.resources.borrow_mut().push(resource);
    }

    /// See [`Resource::review`].
    pub fn review(&self, outcome: Result<()>) -> Result<()> {
        self.resources.borrow().iter().fold(outcome, |outcome, resource| resource.review(outcome))
    }

    /// Closes the resources, newest first, and frees every value. Gives the first error.
    pub fn end_attempt(&self, artifacts: Option<&Artifacts>) -> Result<()> {
        let mut outcome = Ok(());
        for resource in self.resources.take().iter().rev() {
            outcome = outcome.and(resource.close(artifacts));
        }
        self.slots.take();
        self.own_services.take();
        self.written.release();
        forget_caches();
        outcome
    }
}
