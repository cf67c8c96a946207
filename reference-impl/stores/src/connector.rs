//! An HTTP client that keeps what `object_store` would throw away.

use async_trait::async_trait;
use object_store::ClientOptions;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpRequest, HttpResponse, HttpService, ReqwestConnector,
};

/// How an object in a cloud store was reached. It is among the extensions of the reply to a put.
#[derive(Debug, Clone)]
pub struct Route {
    /// The object's address, without any signature.
    pub url: String,
    /// The store's own client, with its proxy and certificates. It never retries.
    pub client: HttpClient,
}

#[derive(Debug)]
pub(crate) struct Connector;

impl HttpConnector for Connector {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(Annotating(ReqwestConnector::default().connect(options)?)))
    }
}

#[derive(Debug)]
struct Annotating(HttpClient);

#[async_trait]
impl HttpService for Annotating {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let put_to = (request.method() == http::Method::PUT).then(|| request.uri().to_string());
        let mut response = self.0.execute(request).await?;
        let date = response.headers().get(http::header::DATE).and_then(|date| date.to_str().ok());
        if let Some(date) = date.and_then(|date| httpdate::parse_http_date(date).ok()) {
            response.extensions_mut().insert(date);
        }
        if let Some(mut url) = put_to {
            url.truncate(url.find('?').unwrap_or(url.len()));
            response.extensions_mut().insert(Route { url, client: self.0.clone() });
        }
        Ok(response)
    }
}
