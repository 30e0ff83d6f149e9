//! Profiles: each published review method as a set of values.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::finding::display_as_json;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ProfileName {
    #[default]
    Standard,
}

display_as_json!(ProfileName);

#[derive(Clone, Debug, Default, Serialize)]
pub struct Profile {
    pub name: ProfileName,
}
