//! GPT-2 as a function of its weights, a cache of keys and values, and the next tokens.

use std::f64::consts::FRAC_2_PI;

use tanjit::prelude::*;
use tanjit::{Result, lax};

/// The sizes of a model, as in its `config.json`.
#[derive(Clone, Copy)]
pub struct Sizes {
    pub vocabulary: usize,
    pub positions: usize,
    pub width: usize,
    pub heads: usize,
    pub layers: usize,
}

/// The parameters of a linear layer, or of a layer norm.
#[derive(Clone, Tree)]
struct Affine {
    weight: Array,
    bias: Array,
}

impl Affine {
    fn project(&self, x: &Array) -> Array {
        x.matmul(&self.weight) + &self.bias
    }

    fn normalize(&self, x: &Array) -> Array {
        let centred = x - x.mean_over(keep(-1));
        let scale = (centred.square().mean_over(keep(-1)) + 1e-5).rsqrt();
        centred * scale * &self.weight + &self.bias
    }
}

/// The keys and values of one layer, each `[heads, positions, width / heads]`.
#[derive(Tree)]
pub struct Cache {
    keys: Array,
    values: Array,
}

#[derive(Clone, Tree)]
struct Block {
    before_attention: Affine,
    to_heads: Affine,
    from_heads: Affine,
    before_perceptron: Affine,
    widen: Affine,
    narrow: Affine,
}

impl Block {
    /// `x` has a row for each token from position `start` on.
    fn apply(&self, x: Array, cache: &mut Cache, start: &Array) -> Array {
        let x = self.attend(&self.before_attention.normalize(&x), cache, start) + x;
        self.narrow.project(&gelu(&self.widen.project(&self.before_perceptron.normalize(&x)))) + x
    }

    fn attend(&self, x: &Array, cache: &mut Cache, start: &Array) -> Array {
        let (count, &[heads, room, depth]) = (x.shape()[0], cache.keys.shape()) else {
            unreachable!("a cache has three axes")
        };
        let parts = self.to_heads.project(x).reshape(&[count, 3, heads, depth]);
        let [queries, keys, values] = [0, 1, 2].map(|k| parts.at((.., k)).swapaxes(0, 1));

        let corner = [start.zeros_like(), start.clone(), start.zeros_like()];
        let store = |all, new| lax::dynamic_update_slice(all, new, &corner).expect("they fit");
        *cache = Cache { keys: store(&cache.keys, &keys), values: store(&cache.values, &values) };

        let own = (start + Array::arange(count, DType::I64)).expand_dims(-1);
        let is_earlier = Array::arange(room, DType::I64).le(own);
        let scores = einsum("hqd,hkd->hqk", [&queries, &cache.keys]) / (depth as f64).sqrt();
        let weights = where_(is_earlier, scores, f64::NEG_INFINITY).softmax(-1);
        self.from_heads
            .project(&einsum("hqk,hkd->qhd", [&weights, &cache.values]).reshape(x.shape()))
    }
}

/// The approximation that GPT-2 was trained with.
fn gelu(x: &Array) -> Array {
    0.5 * x * (1.0 + (FRAC_2_PI.sqrt() * (x + 0.044715 * x * x * x)).tanh())
}

/// The weights.
#[derive(Clone, Tree)]
pub struct Model {
    tokens: Array,
    positions: Array,
    blocks: Vec<Block>,
    last_norm: Affine,
    #[tree(static)]
    heads: usize,
}

impl Model {
    /// The model whose weights `read` gives, by their names in a checkpoint and their shapes.
    pub fn new(sizes: Sizes, read: impl Fn(&str, &[usize]) -> Result<Array>) -> Result<Self> {
        let Sizes { vocabulary, positions, width, heads, layers } = sizes;
        let affine = |name: &str, shape: &[usize]| -> Result<_> {
            let bias = read(&format!("{name}.bias"), &shape[shape.len() - 1..])?;
            Ok(Affine { weight: read(&format!("{name}.weight"), shape)?, bias })
        };
        let block = |layer| {
            let part = |name, shape: &[usize]| affine(&format!("h.{layer}.{name}"), shape);
            Ok(Block {
                before_attention: part("ln_1", &[width])?,
                to_heads: part("attn.c_attn", &[width, 3 * width])?,
                from_heads: part("attn.c_proj", &[width, width])?,
                before_perceptron: part("ln_2", &[width])?,
                widen: part("mlp.c_fc", &[width, 4 * width])?,
                narrow: part("mlp.c_proj", &[4 * width, width])?,
            })
        };
        Ok(Self {
            tokens: read("wte.weight", &[vocabulary, width])?,
            positions: read("wpe.weight", &[positions, width])?,
            blocks: (0..layers).map(block).collect::<Result<_>>()?,
            last_norm: affine("ln_f", &[width])?,
            heads,
        })
    }

    /// An empty cache for each layer, with room for this many tokens.
    pub fn caches(&self, room: usize) -> Vec<Cache> {
        let shape = [self.heads, room, self.tokens.shape()[1] / self.heads];
        let zeros = || Array::zeros(&shape, self.tokens.dtype());
        self.blocks.iter().map(|_| Cache { keys: zeros(), values: zeros() }).collect()
    }
}

/// Reads `tokens`, the first of which is at position `start`, into the caches. Gives those, and the
/// logits of the token that follows.
pub fn forward(
    (model, mut caches, tokens, start): (Model, Vec<Cache>, Array, Array),
) -> (Vec<Cache>, Array) {
    let places = &start + Array::arange(tokens.size(), DType::I64);
    let mut x = model.tokens.take(tokens, 0) + model.positions.take(places, 0);
    for (block, cache) in model.blocks.iter().zip(&mut caches) {
        x = block.apply(x, cache, &start);
    }
    (caches, model.tokens.matmul(model.last_norm.normalize(&x.at(-1))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cache_gives_the_logits_of_the_whole_text_and_stays_in_place() -> Result<()> {
        let sizes = Sizes { vocabulary: 11, positions: 8, width: 16, heads: 2, layers: 2 };
        let model = Model::new(sizes, |name, shape| {
            let seed: i64 = name.bytes().map(i64::from).sum();
            Ok(tanjit::random::normal(&tanjit::random::key(seed), shape, DType::F64) * 0.5)
        })?;
        let (step, text) = (jit(forward), [3i64, 1, 4, 1, 5, 9, 2]);
        let read = |caches, range: std::ops::Range<usize>| {
            let tokens = Array::from_slice(&text[range.clone()], &[range.len()]);
            step.call((&model, caches, tokens, Array::scalar(range.start as i64)))
        };
        let addresses = |caches: &Vec<Cache>| {
            Vec::from_iter(
                tree::leaves(caches).iter().map(|x| x.as_slice::<f64>().unwrap().as_ptr()),
            )
        };
        let (mut caches, mut logits) = read(model.caches(8), 0..3);
        let at_first = addresses(&caches);
        for end in 4..=text.len() {
            let before = logits;
            (caches, logits) = read(caches, end - 1..end);
            let (_, whole) = read(model.caches(end), 0..end);
            assert!((&logits - whole).abs().max().item::<f64>() < 1e-12);
            assert_ne!(logits, before);
            assert_eq!(addresses(&caches), at_first);
        }
        Ok(())
    }
}
