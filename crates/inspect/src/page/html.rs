//! A page as one file. The data goes in as JSON, which the script only ever writes as text.

use base64::prelude::{BASE64_STANDARD, Engine};
use sha2::{Digest, Sha256};

use super::Page;

const STYLE: &str = concat!(include_str!("uplot/uPlot.min.css"), include_str!("report.css"));
const SCRIPT: &str = concat!(
    "/*! uPlot\n",
    include_str!("uplot/LICENSE"),
    "*/\n",
    include_str!("uplot/uPlot.iife.min.js"),
    include_str!("report.js")
);

impl Page {
    pub fn to_html(&self) -> String {
        // A browser hashes what it has parsed, in which lines end in a line feed.
        let [style, script] = [STYLE, SCRIPT].map(|text| text.replace('\r', ""));
        let [style_hash, script_hash] = [&style, &script].map(|text| BASE64_STANDARD.encode(Sha256::digest(text)));
        // With no `<` in it, nothing in the data can end its element.
        let data = serde_json::to_string(self).expect("plain data").replace('<', "\\u003c");
        let title = self.title;
        format!(
            r#"<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; base-uri 'none'; form-action 'none'; img-src data:; style-src 'sha256-{style_hash}'; script-src 'sha256-{script_hash}'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>{title} · samefit</title>
<style>{style}</style>
</head>
<body>
<noscript>This report needs JavaScript, and no network.</noscript>
<script type="application/json" id="page">{data}</script>
<script>{script}</script>
</body>
</html>
"#
        )
    }
}
