//! Takes from Swagger UI's release only what `/docs` needs, and gzips it: a tenth of the size of all of `dist`.

use std::error::Error;
use std::fs::File;
use std::io::{self, Cursor};
use std::path::PathBuf;

use flate2::Compression;
use flate2::write::GzEncoder;
use utoipa_swagger_ui_vendored::SWAGGER_UI_VENDORED;
use zip::ZipArchive;

/// Each file that is served, and the files of the release that it is made of.
const FILES: [(&str, &[&str]); 3] = [
    ("swagger-ui-bundle.js", &["dist/swagger-ui-bundle.js"]),
    ("swagger-ui.css", &["dist/swagger-ui.css"]),
    ("swagger-ui-license.txt", &["NOTICE", "LICENSE"]),
];

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=build.rs");
    let folder = PathBuf::from(std::env::var_os("OUT_DIR").ok_or("OUT_DIR is not set")?);
    let mut release = ZipArchive::new(Cursor::new(SWAGGER_UI_VENDORED))?;
    let root = release.by_index(0)?.name()?.into_owned();
    for (name, sources) in FILES {
        let mut packed = GzEncoder::new(File::create(folder.join(format!("{name}.gz")))?, Compression::default());
        for source in sources {
            io::copy(&mut release.by_name(&format!("{root}{source}"))?, &mut packed)?;
        }
        packed.finish()?;
    }
    Ok(())
}
