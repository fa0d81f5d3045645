//! The HTTP client of every output and input. It follows no redirect and uses no proxy that the
//! config does not name, so that data and passwords go only where the user sent them.

use std::io::Write;
use std::time::Duration;

use indexmap::IndexMap;
use millrace_model::Timestamp;
use millrace_model::settings::{ByteSize, Located, Problem, Secret};
use percent_encoding::percent_decode_str;
use reqwest::header::{
    AUTHORIZATION, CONTENT_ENCODING, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue, RETRY_AFTER,
};
use reqwest::{Method, RequestBuilder, StatusCode};
use schemars::JsonSchema;
use serde::Deserialize;
use url::Url;

use super::{Login, ServerUrl, TlsSettings, explain};

/// Short, so that a link that swallows packets is tried afresh soon after it returns.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// Below the time after which routers forget a quiet connection.
const IDLE_TIMEOUT: Duration = Duration::from_secs(50);
const QUOTED_CHARACTERS: usize = 400;
/// Anything shorter would blank out ordinary words.
const SHORTEST_SECRET: usize = 6;

/// A `headers` setting.
pub type Headers = IndexMap<String, Located<Secret>>;

/// The settings that say how a server is reached.
#[derive(Clone, Copy, Default)]
pub struct HttpAccess<'a> {
    pub username: Option<&'a str>,
    pub password: Option<&'a Secret>,
    /// A scheme of the `Authorization` header, such as `Bearer`, and its token.
    pub token: Option<(&'static str, &'a Located<Secret>)>,
    pub headers: Option<&'a Headers>,
    pub tls: Option<&'a Located<TlsSettings>>,
    pub proxy: Option<&'a Located<ServerUrl>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum BodyCompression {
    #[default]
    None,
    Gzip,
}

impl BodyCompression {
    pub fn attach(
        self,
        request: RequestBuilder,
        media_type: &str,
        body: Vec<u8>,
    ) -> RequestBuilder {
        let request = request.header(CONTENT_TYPE, media_type);
        if self == Self::None {
            return request.body(body);
        }
        let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        let packed = packer.write_all(&body).and_then(|()| packer.finish());
        request.header(CONTENT_ENCODING, "gzip").body(packed.expect("memory takes every write"))
    }
}

#[derive(Clone)]
pub struct HttpClient {
    client: reqwest::Client,
    server: ServerUrl,
    login: Option<Login>,
    /// Servers repeat parts of a request in their error pages.
    secrets: Vec<String>,
}

impl HttpClient {
    /// Opens no connection and needs no runtime. `patience` is how long the server may be silent.
    pub fn new(
        url: &Located<ServerUrl>,
        access: HttpAccess<'_>,
        patience: Duration,
    ) -> Result<Self, Problem> {
        url.require_scheme(&["http", "https"]).map_err(|problem| problem.at(&url.origin))?;
        let login = Login::new(url, access.username, access.password)?;
        let headers = access.header_map()?;
        if login.is_some() && headers.contains_key(AUTHORIZATION) {
            return Err(url.problem("there is both a user name and a token", "remove one of them"));
        }
        let secrets = secrets_of(url.expose(), login.as_ref(), &headers);
        let tls = match TlsSettings::for_url(access.tls, url.scheme() == "https")? {
            Some(tls) => tls.client_config()?,
            None => super::tls::trusting_nobody(),
        };
        let mut builder = reqwest::Client::builder()
            .user_agent(concat!("millrace/", env!("CARGO_PKG_VERSION")))
            .default_headers(headers)
            .redirect(reqwest::redirect::Policy::none())
            .no_proxy()
            .tls_backend_preconfigured(tls)
            .connect_timeout(CONNECT_TIMEOUT.max(patience / 4))
            .read_timeout(patience)
            .pool_idle_timeout(IDLE_TIMEOUT);
        let unusable = |error| url.problem(describe(error), "check the URL and `tls`");
        if let Some(proxy) = access.proxy {
            proxy.require_scheme(&["http"]).map_err(|problem| problem.at(&proxy.origin))?;
            builder = builder.proxy(reqwest::Proxy::all(proxy.expose().clone()).map_err(unusable)?);
        }
        Ok(Self {
            client: builder.build().map_err(unusable)?,
            server: url.value.clone(),
            login,
            secrets,
        })
    }

    /// The configured URL without its user name and password.
    pub fn url(&self) -> Url {
        let mut url = self.server.expose().clone();
        let _ = (url.set_username(""), url.set_password(None));
        url
    }

    /// For a server that has a login of its own, and would take the header for a bad token.
    pub fn request_without_login(&self, method: Method, url: Url) -> RequestBuilder {
        self.client.request(method, url)
    }

    pub fn request(&self, method: Method, url: Url) -> RequestBuilder {
        let request = self.request_without_login(method, url);
        match &self.login {
            Some(login) => {
                request.basic_auth(&login.name, login.password.as_ref().map(Secret::expose))
            }
            None => request,
        }
    }

    /// Any status is a [`Reply`]. The error is a line for the user, and holds no secret.
    /// `remedy` is for a reply above `most`.
    pub async fn send(
        &self,
        request: RequestBuilder,
        most: ByteSize,
        remedy: &str,
    ) -> Result<Reply, String> {
        let reply = self.send_for_start(request, most).await?;
        if reply.body.len() as u64 > most.0 {
            return Err(format!("the reply of {} is larger than {most}; {remedy}", self.server));
        }
        Ok(reply)
    }

    /// As [`Self::send`], but stops reading a long reply soon after `enough`.
    pub async fn send_for_start(
        &self,
        request: RequestBuilder,
        enough: ByteSize,
    ) -> Result<Reply, String> {
        // Where a link leads elsewhere, such as a reply's next page, the login must not follow.
        let failed = |error| format!("{}: {}", self.server, describe(error));
        let request = request.build().map_err(failed)?;
        if request.url().origin() != self.server.expose().origin() {
            return Err(format!("{} refers to another server, which is not followed", self.server));
        }
        let mut response = self.client.execute(request).await.map_err(failed)?;
        let mut body = Vec::new();
        while body.len() as u64 <= enough.0
            && let Some(chunk) = response.chunk().await.map_err(failed)?
        {
            body.extend_from_slice(&chunk);
        }
        Ok(Reply {
            status: response.status(),
            headers: std::mem::take(response.headers_mut()),
            body,
        })
    }

    /// What the server answered, as one line for the user, with a remedy where there is one.
    pub fn refusal(&self, reply: &Reply) -> String {
        self.refusal_saying(reply.status, &String::from_utf8_lossy(&reply.body))
    }

    pub fn refusal_saying(&self, status: StatusCode, words: &str) -> String {
        let words = self.secrets.iter().fold(words.to_owned(), |text, it| text.replace(it, "***"));
        let words = words.split(|it: char| it.is_whitespace() || it.is_control());
        let words = words.filter(|word| !word.is_empty()).take(QUOTED_CHARACTERS);
        let line = Vec::from_iter(words).join(" ");
        let line: String = line.chars().take(QUOTED_CHARACTERS).collect();
        let remedy = match status.as_u16() {
            300..=399 => " (redirects are not followed: put the final address in `url`)",
            401 => " (check the user name and password, or the token)",
            _ => "",
        };
        let colon = if line.is_empty() { "" } else { ": " };
        format!("{} answered {status}{colon}{line}{remedy}", self.server)
    }
}

impl HttpAccess<'_> {
    fn header_map(&self) -> Result<HeaderMap, Problem> {
        let given =
            self.headers.into_iter().flatten().map(|(name, value)| (name.as_str(), "", value));
        let token = self.token.map(|(scheme, token)| (AUTHORIZATION.as_str(), scheme, token));
        let mut headers = HeaderMap::new();
        for (name, scheme, secret) in given.chain(token) {
            let value = HeaderValue::try_from(format!("{scheme} {}", secret.expose()).trim());
            let (Ok(name), Ok(mut value)) = (HeaderName::try_from(name), value) else {
                return Err(secret.problem(
                    format!("`{name}` cannot be sent as a header"),
                    "use a name without spaces or colons, and a value on one line",
                ));
            };
            value.set_sensitive(true);
            headers.insert(name, value);
        }
        Ok(headers)
    }
}

fn secrets_of(url: &Url, login: Option<&Login>, headers: &HeaderMap) -> Vec<String> {
    let in_url = url[url::Position::BeforePath..].split(['/', '?', '&', '=']);
    let decoded = in_url.clone().map(|it| percent_decode_str(it).decode_utf8_lossy().into_owned());
    let in_headers = headers.values().filter_map(|value| value.to_str().ok()?.rsplit(' ').next());
    let password = login.and_then(|login| login.password.as_ref()).map(Secret::expose);
    let all = in_url.chain(in_headers).chain(password).map(str::to_owned).chain(decoded);
    all.filter(|secret| secret.len() >= SHORTEST_SECRET).collect()
}

/// For a place between a template's own quotes.
pub fn escape_json(text: &str) -> String {
    let quoted = serde_json::Value::from(text).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}

fn describe(error: reqwest::Error) -> String {
    if error.is_timeout() {
        return "no answer in time".to_owned();
    }
    // The outer layers say only that a request was being sent, and quote the whole URL.
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |it| it.source());
    explain(causes.last().unwrap_or(&error))
}

pub struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl Reply {
    /// How long the server asks to be left alone, whether it says so in seconds or as a date.
    pub fn retry_after(&self) -> Option<Duration> {
        let text = self.headers.get(RETRY_AFTER)?.to_str().ok()?.trim();
        let date = |text: &str| Some(jiff::fmt::rfc2822::parse(text).ok()?.timestamp().into());
        // The server's own date does not depend on the gateway's clock.
        let now = self.headers.get("date").and_then(|it| date(it.to_str().ok()?));
        let now = now.unwrap_or_else(|| crate::clock::now().wall);
        let until_date = || date(text).map(|then: Timestamp| then.since(now));
        text.parse().ok().map(Duration::from_secs).or_else(until_date)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wait(headers: &[(&'static str, &str)]) -> Option<u64> {
        let headers =
            headers.iter().map(|it| (HeaderName::from_static(it.0), it.1.parse().unwrap()));
        let reply = Reply { status: StatusCode::OK, headers: headers.collect(), body: Vec::new() };
        reply.retry_after().map(|wait| wait.as_secs())
    }

    #[test]
    fn retry_after_is_seconds_or_a_date_on_the_servers_clock() {
        assert_eq!(wait(&[("retry-after", "120")]), Some(120));
        assert_eq!(wait(&[("retry-after", "soon")]), None);
        let now = ("date", "Wed, 21 Oct 2015 07:28:00 GMT");
        assert_eq!(wait(&[("retry-after", "Wed, 21 Oct 2015 07:28:30 GMT"), now]), Some(30));
    }
}
