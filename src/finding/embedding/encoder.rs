//! A BERT sentence encoder with mean pooling, as sentence-transformers runs it.
//!
//! The table of words is most of a multilingual model, so it stays on disk, and only a text's own rows are read.

use std::collections::HashMap;
use std::fs::File;
use std::path::Path;

use candle_core::{D, DType, Device, Tensor};
use serde::Deserialize;
use serde_json::Value;
use tokenizers::{Tokenizer, TruncationParams};

use super::{CONFIG, TOKENIZER, WEIGHTS};
use crate::base::disk;

/// What follows this many tokens of a text is not read.
const MOST_TOKENS: usize = 128;

type Fallible<T> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

#[derive(Deserialize)]
struct Config {
    model_type: String,
    num_hidden_layers: usize,
    num_attention_heads: usize,
    layer_norm_eps: f64,
}

#[derive(Deserialize)]
struct Stored {
    dtype: String,
    shape: Vec<usize>,
    data_offsets: [u64; 2],
}

/// A safetensors file, read a part at a time.
struct Weights {
    file: File,
    start: u64,
    tensors: HashMap<String, Value>,
}

impl Weights {
    fn open(path: &Path) -> Fallible<Self> {
        let file = File::open(path)?;
        let mut length = [0; 8];
        disk::read_at(&file, &mut length, 0)?;
        let mut header = vec![0; u64::from_le_bytes(length).min(16 << 20) as usize];
        disk::read_at(&file, &mut header, 8)?;
        let tensors: HashMap<String, Value> =
            serde_json::from_slice(&header).map_err(|_| format!("{WEIGHTS} is not a safetensors file"))?;
        let start = 8 + header.len() as u64;
        let size = tensors.values().filter_map(|tensor| tensor["data_offsets"][1].as_u64()).max();
        if file.metadata()?.len() < start.saturating_add(size.unwrap_or(0)) {
            return Err(format!("{WEIGHTS} is cut short").into());
        }
        Ok(Self { file, start, tensors })
    }

    /// A whole tensor, or one of its rows.
    fn read(&self, name: &str, row: Option<u32>) -> Fallible<Tensor> {
        let found = self.tensors.get(name).or_else(|| self.tensors.get(&format!("bert.{name}")));
        let Stored { dtype, mut shape, data_offsets: [mut from, mut to] } =
            Stored::deserialize(found.ok_or_else(|| format!("{WEIGHTS} has no {name}"))?)?;
        if let Some(row) = row.map(u64::from) {
            let rows = shape
                .first()
                .map(|rows| *rows as u64)
                .filter(|rows| row < *rows)
                .ok_or("its tokenizer has words that its weights lack")?;
            let width = to.saturating_sub(from) / rows;
            from += row * width;
            to = from + width;
            shape[0] = 1;
        }
        let dtype = dtype.to_lowercase().parse::<DType>()?;
        let mut bytes = vec![0; to.saturating_sub(from) as usize];
        if shape.iter().try_fold(dtype.size_in_bytes(), |size, length| size.checked_mul(*length)) != Some(bytes.len()) {
            return Err(format!("{name} in {WEIGHTS} is not the size that it says").into());
        }
        disk::read_at(&self.file, &mut bytes, self.start + from)?;
        Ok(Tensor::from_raw_buffer(&bytes, dtype, &shape, &Device::Cpu)?.to_dtype(DType::F32)?)
    }

    fn pair(&self, name: &str) -> Fallible<Pair> {
        Ok(Pair {
            weight: self.read(&format!("{name}.weight"), None)?,
            bias: self.read(&format!("{name}.bias"), None)?,
        })
    }
}

struct Pair {
    weight: Tensor,
    bias: Tensor,
}

impl Pair {
    fn linear(&self, input: &Tensor) -> candle_core::Result<Tensor> {
        input.matmul(&self.weight.t()?)?.broadcast_add(&self.bias)
    }

    fn norm(&self, input: &Tensor, epsilon: f64) -> candle_core::Result<Tensor> {
        let centred = input.broadcast_sub(&input.mean_keepdim(1)?)?;
        let spread = (centred.sqr()?.mean_keepdim(1)? + epsilon)?.sqrt()?;
        centred.broadcast_div(&spread)?.broadcast_mul(&self.weight)?.broadcast_add(&self.bias)
    }
}

const LAYER: [&str; 8] = [
    "attention.self.query",
    "attention.self.key",
    "attention.self.value",
    "attention.output.dense",
    "attention.output.LayerNorm",
    "intermediate.dense",
    "output.dense",
    "output.LayerNorm",
];

pub struct Encoder {
    config: Config,
    tokenizer: Tokenizer,
    weights: Weights,
    positions: Tensor,
    norm: Pair,
    /// In the order of [`LAYER`], one layer after another.
    layers: Vec<Pair>,
}

impl Encoder {
    /// The error says what is wrong with the folder.
    pub fn load(folder: &Path) -> Result<Self, String> {
        let encoder = Self::read(folder).map_err(|error| error.to_string())?;
        encoder.encode("a test").map(|_| encoder)
    }

    fn read(folder: &Path) -> Fallible<Self> {
        let config: Config = serde_json::from_slice(&std::fs::read(folder.join(CONFIG))?)
            .map_err(|error| format!("{CONFIG} is not a BERT model's: {error}"))?;
        if config.model_type != "bert" || config.num_attention_heads == 0 {
            return Err(format!("it is a {} model, and only BERT models run", config.model_type).into());
        }
        let weights = Weights::open(&folder.join(WEIGHTS))?;
        let mut tokenizer = Tokenizer::from_file(folder.join(TOKENIZER))
            .map_err(|error| format!("{TOKENIZER} cannot be read: {error}"))?;
        tokenizer
            .with_padding(None)
            .with_truncation(Some(TruncationParams { max_length: MOST_TOKENS, ..TruncationParams::default() }))?;
        let names =
            (0..config.num_hidden_layers).flat_map(|layer| LAYER.map(|part| format!("encoder.layer.{layer}.{part}")));
        // Every token is of the first type.
        let first_type = weights.read("embeddings.token_type_embeddings.weight", Some(0))?;
        Ok(Self {
            layers: names.map(|name| weights.pair(&name)).collect::<Fallible<_>>()?,
            positions: weights.read("embeddings.position_embeddings.weight", None)?.broadcast_add(&first_type)?,
            norm: weights.pair("embeddings.LayerNorm")?,
            config,
            tokenizer,
            weights,
        })
    }

    /// A vector of length 1.
    pub fn encode(&self, text: &str) -> Result<Vec<f32>, String> {
        let vector =
            self.forward(crate::base::text::head(text, 16 * MOST_TOKENS)).map_err(|error| error.to_string())?;
        vector.iter().all(|value| value.is_finite()).then_some(vector).ok_or_else(|| format!("{WEIGHTS} is damaged"))
    }

    fn forward(&self, text: &str) -> Fallible<Vec<f32>> {
        let ids = self.tokenizer.encode(text, true)?;
        let epsilon = self.config.layer_norm_eps;
        let words: Vec<Tensor> = ids
            .get_ids()
            .iter()
            .map(|id| self.weights.read("embeddings.word_embeddings.weight", Some(*id)))
            .collect::<Fallible<_>>()?;
        let mut state =
            self.norm.norm(&(Tensor::cat(&words, 0)? + self.positions.narrow(0, 0, words.len())?)?, epsilon)?;
        let (length, width) = state.dims2()?;
        let heads = self.config.num_attention_heads;
        for [query, key, value, mix, first_norm, widen, narrow, second_norm] in self.layers.as_chunks().0 {
            let by_head = |part: &Pair| {
                part.linear(&state)?.reshape((length, heads, width / heads))?.transpose(0, 1)?.contiguous()
            };
            let scores = (by_head(query)?.matmul(&by_head(key)?.t()?)? / ((width / heads) as f64).sqrt())?;
            let shares = scores.broadcast_sub(&scores.max_keepdim(D::Minus1)?)?.exp()?;
            let attended = shares.broadcast_div(&shares.sum_keepdim(D::Minus1)?)?.matmul(&by_head(value)?)?;
            let mixed = first_norm
                .norm(&(mix.linear(&attended.transpose(0, 1)?.reshape((length, width))?)? + &state)?, epsilon)?;
            state = second_norm.norm(&(narrow.linear(&widen.linear(&mixed)?.gelu_erf()?)? + &mixed)?, epsilon)?;
        }
        let mean = state.mean(0)?;
        Ok(mean.broadcast_div(&mean.sqr()?.sum_all()?.sqrt()?)?.to_vec1()?)
    }
}
