//! The bulk match.

use std::io::BufReader;

use hostintel_model::Host;
use reqwest::header::CONTENT_TYPE;
use serde::Deserialize;
use serde_json::json;

use super::{Api, ApiError};

/// What a hunter needs of a listed host's row.
#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Listed {
    pub host: String,
    pub families: Vec<String>,
    pub feed_type: String,
    pub first_seen: String,
    pub last_seen: String,
}

#[derive(Deserialize)]
struct Answer {
    results: Vec<Verdict>,
}

#[derive(Deserialize)]
struct Verdict {
    input: String,
    found: bool,
    row: Option<Listed>,
}

impl Api {
    /// One verdict for each host, in order.
    pub(crate) fn match_hosts(
        &self,
        hosts: &[Host],
        parameters: &[(String, String)],
    ) -> Result<Vec<Option<Listed>>, ApiError> {
        let url = self.url("match", parameters);
        let question = json!({ "hosts": hosts.iter().map(Host::as_str).collect::<Vec<_>>() }).to_string();
        let request = || self.http.post(url.clone()).header(CONTENT_TYPE, "application/json").body(question.clone());
        let (response, started) = self.send(request)?;
        let Answer { results } =
            serde_json::from_reader(BufReader::new(self.body(response, started)?)).map_err(|error| {
                if error.is_io() {
                    ApiError::from_body(error.into())
                } else {
                    ApiError::Unexpected("it holds no results")
                }
            })?;
        // A missing verdict must not pass for a clean name.
        let fits = |(verdict, host): (&Verdict, &Host)| {
            verdict.input == host.as_str() && verdict.found == verdict.row.is_some()
        };
        if results.len() != hosts.len() || !results.iter().zip(hosts).all(fits) {
            return Err(ApiError::Unexpected("its results are not those of the names that were sent"));
        }
        Ok(results.into_iter().map(|verdict| verdict.row).collect())
    }
}
