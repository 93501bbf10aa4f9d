//! Each claim of `docs/assessor.md` has evidence, and all of that exists.

use std::process::Command;

use septum_tests::repository;

/// What evidence can name.
struct Sources {
    tests: String,
    rules: String,
    proofs: String,
    packages: String,
}

impl Sources {
    fn new() -> Self {
        let read = |path| std::fs::read_to_string(repository(path)).unwrap();
        let list = Command::new(std::env::current_exe().unwrap())
            .arg("--list")
            .output();
        Self {
            tests: String::from_utf8(list.unwrap().stdout).unwrap(),
            rules: read("docs/audit.md"),
            proofs: read("proofs/table.py"),
            packages: read("Cargo.lock"),
        }
    }

    fn has(&self, evidence: &str) -> bool {
        match evidence.split('`').collect::<Vec<_>>()[..] {
            ["rule ", rule, ""] => self.rules.contains(&format!("\n| `{rule}` |")),
            ["proof ", proof, ""] => self.proofs.contains(&format!("\"{proof}/quick\":")),
            ["", test, ""] if test.contains("::") => {
                let rests = self
                    .tests
                    .lines()
                    .filter_map(|it| it.strip_prefix(test.trim_end_matches(':')));
                rests.into_iter().any(|rest| rest.starts_with(':'))
            }
            ["", package, ""] => self.packages.contains(&format!("name = \"{package}\"")),
            _ => false,
        }
    }

    /// The numbers of the claims whose evidence is missing, and how many claims there are.
    fn unfounded(&self, page: &str) -> (Vec<usize>, usize) {
        let (_, claims) = page.split_once("## Claims").unwrap();
        let rows = Vec::from_iter(claims.lines().filter(|it| it.starts_with('|')).skip(2));
        let is_founded = |number: usize, row: &str| match row
            .split('|')
            .map(str::trim)
            .collect::<Vec<_>>()[..]
        {
            ["", label, _, evidence, ""] => {
                label == number.to_string() && evidence.split(", ").all(|it| self.has(it))
            }
            _ => false,
        };
        let numbered = (1..)
            .zip(&rows)
            .filter(|&(number, row)| !is_founded(number, row));
        (numbered.map(|(number, _)| number).collect(), rows.len())
    }
}

#[test]
fn each_claim_has_evidence_that_exists() {
    let (sources, page) = (
        Sources::new(),
        std::fs::read_to_string(repository("docs/assessor.md")).unwrap(),
    );
    let (unfounded, count) = sources.unfounded(&page);
    assert!(unfounded.is_empty() && count > 20, "{unfounded:?}");

    let claims = "## Claims\n|\n|\n| 1 | a | |\n| 2 | b | rule `dma` |\n| 3 | c | rule `luck` |\n| 4 | d | `dma::no_transfer` |\n\
        | 5 | e | proof `gate` |\n| 6 | f | proof `luck` |";
    assert_eq!(sources.unfounded(claims), (vec![1, 3, 4, 6], 6));
}
