//! The files that the user keeps from an agent CLI. Isolation hides those rules from it, so we apply them ourselves.

use std::path::PathBuf;

use crate::base::{Globs, RepoPath, os};

/// Lists of rules, any of which can deny a file.
#[derive(Clone, Debug, Default)]
pub struct Denied(Vec<Vec<Rule>>);

#[derive(Clone, Debug)]
pub struct Rule {
    paths: Globs,
    denies: bool,
}

impl Rule {
    /// `pattern` is as in `.gitignore`. One that cannot be read matches nothing.
    pub fn new(pattern: &str, denies: bool) -> Self {
        let paths = Globs::try_from(vec![pattern.to_owned()]).unwrap_or_default();
        Self { paths, denies }
    }

    /// For a pattern that starts at the root of the machine, or with `~`. `None` if it is outside the project's `roots`.
    pub fn absolute(pattern: &str, denies: bool, roots: &[PathBuf]) -> Option<Self> {
        let pattern = os::in_home(pattern).unwrap_or_else(|| pattern.into());
        let within = |root: &PathBuf| {
            let shared = pattern
                .iter()
                .zip(root)
                .take_while(|(own, part)| own == part)
                .count();
            let rest = PathBuf::from_iter(pattern.iter().skip(shared));
            (shared == root.iter().count() || rest.starts_with("**")).then_some(rest)
        };
        let rest = roots.iter().find_map(within)?;
        Some(Self::new(&format!("/{}", rest.display()), denies))
    }
}

impl Denied {
    /// Within one list, the last rule that matches decides.
    pub fn of(rules: impl IntoIterator<Item = Rule>) -> Self {
        let rules = Vec::from_iter(rules);
        let denies_any = rules.iter().any(|rule| rule.denies);
        Self(Vec::from_iter(denies_any.then_some(rules)))
    }

    pub fn add(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn matches(&self, path: &RepoPath) -> bool {
        self.0.iter().any(|rules| {
            let last = rules.iter().rfind(|rule| rule.paths.matches(path));
            last.is_some_and(|rule| rule.denies)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_absolute_pattern_counts_where_it_leads_into_the_project() {
        let denies = |pattern, path| {
            let rule = Rule::absolute(pattern, true, &["/work/shop".into()]);
            Denied::of(rule).matches(&RepoPath::new(path))
        };
        assert!(
            denies("/work/shop/secret/**", "secret/a")
                && !denies("/work/shop/secret/**", "a/secret/a")
        );
        assert!(denies("/**/.env", ".env") && denies("/work/**/.env", "a/.env"));
        assert!(!denies("/work/other/**", "other/a") && !denies("/work/shopping/**", "a"));
    }

    #[test]
    fn a_later_rule_lifts_a_denial_only_in_its_own_list() {
        let mut denied = Denied::of([Rule::new("*.env", true), Rule::new("test.env", false)]);
        let test = RepoPath::new("test.env");
        assert!(denied.matches(&RepoPath::new("a/b.env")) && !denied.matches(&test));
        denied.add(Denied::of([Rule::new("test.*", true)]));
        assert!(denied.matches(&test));
    }
}
