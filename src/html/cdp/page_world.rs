//! The page's own world, for what an isolated one cannot see: the properties that the page's scripts
//! give to elements, and the details of their events.

use serde_json::json;

use super::frame::{CALL_FUNCTION, Frame, thrown};
use super::protocol;
use super::protocol::replies::{
    DeepValue, DescribedNode, NodeReference, RemoteObject, ResolvedNode,
};
use super::state::World;
use crate::data::Data;
use crate::fql::{Error, Result};
use crate::html::dom::{NodeId, Nodes};

/// Keeps what nodes.js calls plain: a scalar, a node, or a list of them.
const READ_PROPERTY: &str = "function (name) {
    const value = this[name];
    return typeof value === 'object' && !value?.nodeType && value?.[Symbol.iterator] ? [...value] : value;
}";
const SET_PROPERTY: &str = "function (name, value) { this[name] = value; }";

/// A JavaScript object, as commands name it.
pub struct Handle {
    pub session: String,
    pub object: String,
}

impl Handle {
    pub fn new(session: &str, object: RemoteObject) -> Result<Self> {
        let object =
            object.object_id.ok_or_else(|| Error::runtime("the browser gave no object"))?;
        Ok(Self { session: session.into(), object })
    }

    /// The parameters of [`CALL_FUNCTION`] that call a function with this object as `this`.
    pub fn call(&self, function: &str, arguments: &[Data]) -> Data {
        let arguments: Vec<_> = arguments.iter().map(|value| json!({"value": value})).collect();
        json!({"objectId": self.object, "functionDeclaration": function, "arguments": arguments})
    }
}

impl Frame {
    pub fn current_world(&self) -> Result<World> {
        self.world(None)?.ok_or_else(|| Error::runtime("the frame has no document"))
    }

    /// Runs [`Handle::call`], or other parameters of that command.
    pub fn call_function(&self, session: &str, params: Data) -> Result<RemoteObject> {
        thrown(self.tab.get(session, CALL_FUNCTION, params)?, "a script")
    }

    /// A node in the isolated world.
    pub fn isolated_handle(&self, node: NodeId) -> Result<Handle> {
        // Fails if the node is of an earlier document, and else leaves the scripts in this one.
        self.call::<usize>("count", json!([Nodes::One(node)]))?;
        let world = self.current_world()?;
        let params = json!({
            "uniqueContextId": world.id, "functionDeclaration": "(id) => labNode(id)",
            "arguments": [{"value": node}],
        });
        Handle::new(&world.session, self.call_function(&world.session, params)?)
    }

    /// A node as the page's scripts see it.
    pub fn page_handle(&self, node: NodeId) -> Result<Handle> {
        let Handle { session, object } = self.isolated_handle(node)?;
        let described: DescribedNode =
            self.tab.get(&session, "DOM.describeNode", json!({"objectId": object}))?;
        let params = json!({"backendNodeId": described.node.backend_node_id});
        let resolved: ResolvedNode = self.tab.get(&session, "DOM.resolveNode", params)?;
        Handle::new(&session, resolved.object)
    }

    /// In the form that nodes.js gives values.
    pub fn page_property(&self, node: NodeId, name: &str) -> Result<Data> {
        let handle = self.page_handle(node)?;
        let mut params = handle.call(READ_PROPERTY, &[name.into()]);
        params["serializationOptions"] = json!({"serialization": "deep", "maxDepth": 1});
        let value = self.call_function(&handle.session, params)?.deep_serialized_value;
        value.map_or(Ok(Data::Null), |value| self.plain(value))
    }

    pub fn set_page_property(&self, node: NodeId, name: &str, value: Data) -> Result<()> {
        let handle = self.page_handle(node)?;
        self.call_function(&handle.session, handle.call(SET_PROPERTY, &[name.into(), value]))
            .map(drop)
    }

    fn plain(&self, DeepValue { kind, value, .. }: DeepValue) -> Result<Data> {
        match (kind.as_str(), value) {
            ("string" | "boolean", value) | ("number", value @ Data::Number(_)) => Ok(value),
            ("array", Data::Array(items)) => {
                let plain = |item| self.plain(protocol::read(CALL_FUNCTION, item)?);
                items.into_iter().map(plain).collect()
            }
            ("node", node @ Data::Object(_)) => self.adopt(&protocol::read(CALL_FUNCTION, node)?),
            _ => Ok(Data::Null),
        }
    }

    /// Takes a node into the isolated world, which gives it an id.
    pub fn adopt(&self, node: &NodeReference) -> Result<Data> {
        let World { session, number, .. } = self.current_world()?;
        let params = json!({"backendNodeId": node.backend_node_id, "executionContextId": number});
        let resolved: ResolvedNode = self.tab.get(&session, "DOM.resolveNode", params)?;
        let mut params = Handle::new(&session, resolved.object)?
            .call("function () { return labGive(this); }", &[]);
        params["returnByValue"] = true.into();
        Ok(self.call_function(&session, params)?.value)
    }
}
