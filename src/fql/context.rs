//! What functions reach beyond their arguments: shared services, and the resources of an attempt.

use std::any::{Any, type_name};
use std::cell::RefCell;
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

use super::{Error, Result};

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

    pub fn close(&self) {
        self.0.iter().for_each(|service| service.close());
    }
}

/// Something that a script opens, such as a page. It stays open until the attempt ends, so that a
/// later script's failure can still show it.
pub trait Resource {
    /// With `artifacts`, the attempt failed: save evidence in that folder first.
    fn close(&self, artifacts: Option<&Path>) -> Result<()>;
}

/// The surroundings of one case's scripts.
pub struct Context<'a> {
    services: &'a Services,
    resources: RefCell<Vec<Rc<dyn Resource>>>,
}

impl<'a> Context<'a> {
    pub fn new(services: &'a Services) -> Self {
        Self { services, resources: RefCell::default() }
    }

    pub fn service<T: Service>(&self) -> Result<Arc<T>> {
        let as_any = |service: &Arc<dyn Service>| Arc::clone(service) as Arc<dyn Any + Send + Sync>;
        let found = self.services.0.iter().find_map(|service| as_any(service).downcast().ok());
        found.ok_or_else(|| Error::runtime(format_args!("{} is not available", type_name::<T>())))
    }

    pub fn close_later(&self, resource: Rc<dyn Resource>) {
        self.resources.borrow_mut().push(resource);
    }

    /// Closes all of them, newest first, and gives the first error.
    pub fn close_resources(&self, artifacts: Option<&Path>) -> Result<()> {
        let mut outcome = Ok(());
        for resource in self.resources.take().iter().rev() {
            outcome = outcome.and(resource.close(artifacts));
        }
        outcome
    }
}
