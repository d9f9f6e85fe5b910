//! A trained model's files, from a folder or from the model hub.

use std::path::{Path, PathBuf};

use hf_hub::Cache;
use hf_hub::api::sync::{ApiBuilder, ApiError};
use serde_json::{Value, json};
use tanjit::DType;
use tanjit::extend::ArrayType;
use tanjit::files::Archive;
use tokenizers::Tokenizer;

use crate::Result;
use crate::model::{Model, Sizes};

/// A trained model, with its tokenizer.
pub struct Checkpoint {
    pub model: Model,
    pub sizes: Sizes,
    pub tokenizer: Tokenizer,
    /// The token that ends a text.
    pub end: u32,
}

/// The file `name` of the folder `source`, or else of that model of the hub, which is cached.
fn fetch(source: &str, name: &str) -> Result<PathBuf> {
    if Path::new(source).is_dir() {
        return Ok(Path::new(source).join(name));
    }
    let repository = ApiBuilder::from_env().build()?.model(source.into());
    let file = match repository.get(name) {
        // Some mirrors of the hub send the files, but not the headers that name their versions.
        Err(ApiError::MissingHeader(_)) => {
            let folder = Cache::from_env().path().with_file_name("unversioned");
            download(&repository.url(name), folder.join(source.replace('/', "--")).join(name))
        }
        other => other.map_err(Into::into),
    };
    file.map_err(|error| {
        format!("{source} is no folder, and the hub has not given its {name}: {error}").into()
    })
}

/// Fills `path` from `url`, whole or not at all, unless that has been done.
fn download(url: &str, path: PathBuf) -> Result<PathBuf> {
    if !path.exists() {
        let folder = path.parent().expect("the path is that of a file");
        std::fs::create_dir_all(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        std::io::copy(&mut ureq::get(url).call()?.into_reader(), &mut file)?;
        file.persist(&path)?;
    }
    Ok(path)
}

fn read_config(path: &Path) -> Result<(Sizes, u32)> {
    let config: Value = serde_json::from_slice(&std::fs::read(path)?)?;
    let assumed = [
        ("model_type", json!("gpt2")),
        ("activation_function", json!("gelu_new")),
        ("layer_norm_epsilon", json!(1e-5)),
        ("scale_attn_weights", json!(true)),
        ("scale_attn_by_inverse_layer_idx", json!(false)),
        ("tie_word_embeddings", json!(true)),
    ];
    for (key, expected) in assumed {
        if let Some(found) = config.get(key).filter(|found| **found != expected) {
            return Err(format!("expected {expected} for {key}, found {found}").into());
        }
    }
    let number = |key: &str| {
        let number = config[key].as_u64().and_then(|number| u32::try_from(number).ok());
        number.ok_or(format!("expected a whole number for {key}, found {}", config[key]))
    };
    let size = |key| number(key).map(|number| number as usize);
    let (width, heads) = (size("n_embd")?, size("n_head")?);
    if width.checked_rem(heads) != Some(0) {
        return Err(format!("{heads} heads cannot share a width of {width}").into());
    }
    let (vocabulary, positions) = (size("vocab_size")?, size("n_positions")?);
    let sizes = Sizes { vocabulary, positions, width, heads, layers: size("n_layer")? };
    Ok((sizes, number("eos_token_id")?))
}

impl Checkpoint {
    /// Loads `config.json`, `tokenizer.json` and `model.safetensors`.
    pub fn load(source: &str) -> Result<Self> {
        let at = |path: &Path, error| format!("{}: {error}", path.display());
        let path = fetch(source, "config.json")?;
        let (sizes, end) = read_config(&path).map_err(|error| at(&path, error))?;
        let path = fetch(source, "tokenizer.json")?;
        let tokenizer = Tokenizer::from_file(&path).map_err(|error| at(&path, error))?;

        let archive = Archive::open(fetch(source, "model.safetensors")?)?;
        // The names have this prefix if the model was saved with its head.
        let has_prefix = archive.names().any(|name| name.starts_with("transformer."));
        let prefix = if has_prefix { "transformer." } else { "" };
        let model = Model::new(sizes, |name, shape| {
            archive.array_of_type(&format!("{prefix}{name}"), &ArrayType::new(DType::F32, shape))
        })?;
        Ok(Self { model, sizes, tokenizer, end })
    }
}
