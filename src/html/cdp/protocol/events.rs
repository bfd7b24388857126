//! The events that Lab reads, with the fields that it uses under the protocol's own names.

use serde::Deserialize;

use super::replies::{ExceptionDetails, RemoteObject};
use crate::data::{Data, Map};

pub enum Event {
    Attached(Attached),
    Detached(Detached),
    Crashed,
    RequestPaused(RequestPaused),
    AuthRequired(AuthRequired),
    CertificateError(CertificateError),
    DownloadBegan(DownloadBegan),
    DownloadProgress(DownloadProgress),
    Dialog(Dialog),
    WindowOpening(Opening),
    WebSocketOpening(Opening),
    /// The head of a reply as it came, with its cookies. Only a recording reads it.
    WholeHead(Data),
    DragIntercepted(DragIntercepted),
    NavigationRequested(NavigationRequested),
    FrameAttached(FrameAttached),
    FrameDetached(FrameDetached),
    StartedLoading(OfFrame),
    StoppedLoading(OfFrame),
    Navigated(Navigated),
    NavigatedWithinDocument(NavigatedWithinDocument),
    ContextCreated(ContextCreated),
    ContextDestroyed(ContextDestroyed),
    ContextsCleared,
    BindingCalled(BindingCalled),
    Console(Console),
    ExceptionThrown(ExceptionThrown),
    ExceptionRevoked(ExceptionRevoked),
    Network(NetworkEvent),
}

pub enum NetworkEvent {
    Started(RequestStarted),
    FromCache(OfRequest),
    Response(ResponseReceived),
    Finished(LoadingFinished),
    Failed(LoadingFailed),
}

impl Event {
    /// Nothing for an event that Lab has no use for.
    pub fn read(method: &str, params: Data) -> serde_json::Result<Option<Self>> {
        use serde_json::from_value as read;
        Ok(Some(match method {
            "Target.attachedToTarget" => Self::Attached(read(params)?),
            "Target.detachedFromTarget" => Self::Detached(read(params)?),
            "Inspector.targetCrashed" => Self::Crashed,
            "Fetch.requestPaused" => Self::RequestPaused(read(params)?),
            "Fetch.authRequired" => Self::AuthRequired(read(params)?),
            "Security.certificateError" => Self::CertificateError(read(params)?),
            "Browser.downloadWillBegin" => Self::DownloadBegan(read(params)?),
            "Browser.downloadProgress" => Self::DownloadProgress(read(params)?),
            "Page.javascriptDialogOpening" => Self::Dialog(read(params)?),
            "Input.dragIntercepted" => Self::DragIntercepted(read(params)?),
            "Page.frameRequestedNavigation" => Self::NavigationRequested(read(params)?),
            "Page.windowOpen" => Self::WindowOpening(read(params)?),
            "Page.frameAttached" => Self::FrameAttached(read(params)?),
            "Page.frameDetached" => Self::FrameDetached(read(params)?),
            "Page.frameStartedLoading" => Self::StartedLoading(read(params)?),
            "Page.frameStoppedLoading" => Self::StoppedLoading(read(params)?),
            "Page.frameNavigated" => Self::Navigated(read(params)?),
            "Page.navigatedWithinDocument" => Self::NavigatedWithinDocument(read(params)?),
            "Runtime.executionContextCreated" => Self::ContextCreated(read(params)?),
            "Runtime.executionContextDestroyed" => Self::ContextDestroyed(read(params)?),
            "Runtime.executionContextsCleared" => Self::ContextsCleared,
            "Runtime.bindingCalled" => Self::BindingCalled(read(params)?),
            "Runtime.consoleAPICalled" => Self::Console(read(params)?),
            "Runtime.exceptionThrown" => Self::ExceptionThrown(read(params)?),
            "Runtime.exceptionRevoked" => Self::ExceptionRevoked(read(params)?),
            "Network.responseReceivedExtraInfo" => Self::WholeHead(params),
            "Network.webSocketCreated" => Self::WebSocketOpening(read(params)?),
            "Network.requestWillBeSent" => Self::Network(NetworkEvent::Started(read(params)?)),
            "Network.requestServedFromCache" => {
                Self::Network(NetworkEvent::FromCache(read(params)?))
            }
            "Network.responseReceived" => Self::Network(NetworkEvent::Response(read(params)?)),
            "Network.loadingFinished" => Self::Network(NetworkEvent::Finished(read(params)?)),
            "Network.loadingFailed" => Self::Network(NetworkEvent::Failed(read(params)?)),
            _ => return Ok(None),
        }))
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Attached {
    pub session_id: String,
    pub target_info: TargetInfo,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TargetInfo {
    pub target_id: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub opener_id: Option<String>,
    pub browser_context_id: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Detached {
    pub session_id: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RequestPaused {
    pub request_id: String,
    pub request: Request,
    pub resource_type: String,
    /// The request's id in the `Network` events.
    #[serde(default)]
    pub network_id: String,
    /// It has this or the next if it is paused for a second time, with its outcome.
    pub response_status_code: Option<u16>,
    pub response_error_reason: Option<String>,
    #[serde(default)]
    pub response_headers: Vec<Data>,
}

impl RequestPaused {
    pub fn has_outcome(&self) -> bool {
        self.response_status_code.is_some() || self.response_error_reason.is_some()
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AuthRequired {
    pub request_id: String,
    pub auth_challenge: AuthChallenge,
}

#[derive(Deserialize)]
pub struct Opening {
    pub url: String,
}

#[derive(Deserialize)]
pub struct AuthChallenge {
    #[serde(default)]
    pub source: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CertificateError {
    pub event_id: i64,
    #[serde(rename = "requestURL")]
    pub request_url: String,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DownloadBegan {
    pub frame_id: String,
    pub guid: String,
    pub url: String,
    pub suggested_filename: String,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DownloadProgress {
    pub guid: String,
    pub total_bytes: f64,
    pub received_bytes: f64,
    pub state: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Dialog {
    #[serde(rename = "type")]
    pub kind: String,
    pub message: String,
    #[serde(default)]
    pub default_prompt: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct NavigationRequested {
    pub frame_id: String,
    pub disposition: String,
}

#[derive(Deserialize)]
pub struct DragIntercepted {
    /// Lab only passes it back.
    pub data: Data,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OfFrame {
    pub frame_id: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FrameAttached {
    pub frame_id: String,
    pub parent_frame_id: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FrameDetached {
    pub frame_id: String,
    pub reason: String,
}

#[derive(Deserialize)]
pub struct Navigated {
    pub frame: FrameDetails,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FrameDetails {
    pub id: String,
    #[serde(default)]
    pub parent_id: String,
    pub loader_id: String,
    #[serde(default)]
    pub name: String,
    pub url: String,
    #[serde(default)]
    pub url_fragment: String,
    pub mime_type: String,
    pub unreachable_url: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct NavigatedWithinDocument {
    pub frame_id: String,
    pub url: String,
}

#[derive(Deserialize)]
pub struct ContextCreated {
    pub context: ExecutionContext,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ExecutionContext {
    pub id: i64,
    pub unique_id: String,
    pub name: String,
    pub aux_data: Option<ContextOwner>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ContextOwner {
    pub frame_id: Option<String>,
    #[serde(default)]
    pub is_default: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ContextDestroyed {
    pub execution_context_unique_id: String,
}

#[derive(Deserialize)]
pub struct BindingCalled {
    pub payload: String,
}

#[derive(Deserialize)]
pub struct Console {
    #[serde(rename = "type")]
    pub kind: String,
    pub args: Vec<RemoteObject>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ExceptionThrown {
    pub exception_details: ExceptionDetails,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ExceptionRevoked {
    pub exception_id: i64,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OfRequest {
    pub request_id: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RequestStarted {
    pub request_id: String,
    pub loader_id: String,
    #[serde(default)]
    pub frame_id: String,
    #[serde(default)]
    #[serde(rename = "type")]
    pub kind: String,
    pub request: Request,
    pub timestamp: f64,
    pub wall_time: f64,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Request {
    pub url: String,
    pub method: String,
    pub headers: Map,
    #[serde(default)]
    pub post_data: String,
    #[serde(default)]
    pub post_data_entries: Vec<Data>,
}

impl Request {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(own, _)| own.eq_ignore_ascii_case(name))?.1.as_str()
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ResponseReceived {
    pub request_id: String,
    pub timestamp: f64,
    pub response: Response,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Response {
    pub status: i64,
    pub status_text: String,
    pub mime_type: String,
    pub headers: Map,
    #[serde(default)]
    pub from_disk_cache: bool,
    #[serde(default)]
    pub from_service_worker: bool,
    #[serde(default)]
    pub from_prefetch_cache: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LoadingFinished {
    pub request_id: String,
    pub timestamp: f64,
    pub encoded_data_length: f64,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LoadingFailed {
    pub request_id: String,
    pub timestamp: f64,
    pub error_text: String,
    #[serde(default)]
    pub canceled: bool,
    #[serde(default)]
    pub blocked_reason: String,
}
