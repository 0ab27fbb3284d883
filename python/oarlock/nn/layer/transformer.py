"""Attention, and the transformer."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

from oarlock import _C
from oarlock._arguments import quote
from oarlock._C import Tensor
from oarlock._dtypes import FLOATING_DTYPES
from oarlock.base.param_attr import ParamAttrLike
from oarlock.nn import functional as F
from oarlock.nn.layer.common import Dropout, Linear
from oarlock.nn.layer.container import LayerList
from oarlock.nn.layer.layers import Layer
from oarlock.nn.layer.norm import LayerNorm

_HEADS_FIRST = [0, 2, 1, 3]  # Swaps steps and heads, in either direction.


class Cache(NamedTuple):
    """The keys and values so far, ``[batch, heads, steps, head_dim]``. A call adds its own."""

    k: Tensor
    v: Tensor


class StaticCache(NamedTuple):
    """Keys and values that were projected once. A call uses them instead of its own."""

    k: Tensor
    v: Tensor


# Other packages import this and `_convert_param_attr_to_list` by these names.
def _convert_attention_mask(attn_mask: Tensor | None, dtype: Any) -> Tensor | None:
    mask = attn_mask
    if mask is None:
        return None
    if not isinstance(mask, Tensor):
        raise TypeError(f"an attention mask must be a Tensor, got {type(mask).__name__}")
    if mask.dtype not in FLOATING_DTYPES:
        mask = (mask.astype("float32") - 1) * 1e9
    return mask if mask.dtype == dtype else mask.astype(dtype)


class MultiHeadAttention(Layer):
    """Attention over ``[batch, steps, features]``, with ``dropout`` on its weights.

    ``kdim`` and ``vdim`` are the features of keys and values, if they are not ``embed_dim``.
    """

    Cache = Cache
    StaticCache = StaticCache

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout: float = 0.0,
        kdim: int | None = None,
        vdim: int | None = None,
        need_weights: bool = False,
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
    ) -> None:
        super().__init__()
        if embed_dim <= 0 or num_heads <= 0 or embed_dim % num_heads:
            raise AssertionError(f"cannot cut an embed_dim of {embed_dim} into {num_heads} heads")
        self.embed_dim = embed_dim
        self.kdim = embed_dim if kdim is None else kdim
        self.vdim = embed_dim if vdim is None else vdim
        self.num_heads = num_heads
        self.dropout = dropout
        self.need_weights = need_weights
        self.head_dim = embed_dim // num_heads
        self.q_proj = Linear(embed_dim, embed_dim, weight_attr, bias_attr)
        self.k_proj = Linear(self.kdim, embed_dim, weight_attr, bias_attr)
        self.v_proj = Linear(self.vdim, embed_dim, weight_attr, bias_attr)
        self.out_proj = Linear(embed_dim, embed_dim, weight_attr, bias_attr)

    def _heads(self, x: Tensor) -> Tensor:
        if x.ndim != 3:
            raise ValueError(f"attention takes [batch, steps, features], got {x.ndim} axes")
        return x.reshape([0, 0, self.num_heads, self.head_dim]).transpose(_HEADS_FIRST)

    def compute_kv(self, key: Tensor, value: Tensor) -> tuple[Tensor, Tensor]:
        """The projected keys and values, ``[batch, heads, steps, head_dim]``."""
        return self._heads(self.k_proj(key)), self._heads(self.v_proj(value))

    def _prepare_qkv(self, query: Tensor, key: Tensor, value: Tensor, cache: Any = None) -> Any:
        """The queries, keys and values by heads, and with a ``cache`` also the next one."""
        q = self._heads(self.q_proj(query))
        if isinstance(cache, self.StaticCache):
            return q, cache.k, cache.v, cache
        k, v = self.compute_kv(key, value)
        if cache is None:
            return q, k, v
        if not isinstance(cache, self.Cache):
            raise TypeError(f"cache must come from gen_cache, got {type(cache).__name__}")
        k, v = _C.concat([cache.k, k], 2), _C.concat([cache.v, v], 2)
        return q, k, v, self.Cache(k, v)

    def gen_cache(self, key: Tensor, value: Tensor | None = None, type: Any = Cache) -> Any:
        """A ``StaticCache`` of the projections, or a ``Cache`` of ``key`` and ``value`` as given.

        Without ``value``, the ``Cache`` is empty, and ``key`` gives only its batch size and dtype.
        """
        if type in (StaticCache, self.StaticCache):
            return self.StaticCache(*self.compute_kv(key, key if value is None else value))
        if type not in (Cache, self.Cache):
            raise ValueError(f"gen_cache: type must be Cache or StaticCache, got {quote(type)}")
        if value is not None:
            return self.Cache(key, value)
        shape = [key.shape[0], self.num_heads, 0, self.head_dim]
        return self.Cache(_C.zeros(shape, key.dtype), _C.zeros(shape, key.dtype))

    def forward(
        self,
        query: Tensor,
        key: Tensor | None = None,
        value: Tensor | None = None,
        attn_mask: Tensor | None = None,
        cache: Any = None,
    ) -> Any:
        """Returns the result; then the weights if ``need_weights``, and the next cache if any.

        ``key`` and ``value`` default to ``query``. ``attn_mask`` broadcasts to ``[batch, heads,
        queries, keys]``. Floats are added to the scores; False or an integer 0 hides a key.
        """
        sources = query, query if key is None else key, query if value is None else value
        if cache is None:
            q, k, v = self._prepare_qkv(*sources, cache)
        else:
            q, k, v, cache = self._prepare_qkv(*sources, cache)
        mask = _convert_attention_mask(attn_mask, q.dtype)
        dropout = self.dropout or 0.0
        extras: list[Any] = []
        if self.need_weights:
            scores = _C.matmul(q * self.head_dim**-0.5, k, transpose_y=True)
            weights = F.softmax(scores if mask is None else scores + mask)
            extras.append(F.dropout(weights, dropout, training=self.training))
            heads = _C.matmul(extras[0], v).transpose(_HEADS_FIRST)
        else:
            q, k, v = (x.transpose(_HEADS_FIRST) for x in (q, k, v))
            heads = F.scaled_dot_product_attention(q, k, v, mask, dropout, training=self.training)
        if cache is not None:
            extras.append(cache)
        result = self.out_proj(heads.flatten(2))
        return (result, *extras) if extras else result


# One for all parts of a layer, or one for each attention and then one for the feed-forward part.
Attrs: TypeAlias = "ParamAttrLike | Sequence[ParamAttrLike]"


def _convert_param_attr_to_list(param_attr: Any, n: int) -> list[ParamAttrLike]:
    attrs = list(param_attr) if isinstance(param_attr, list | tuple) else [param_attr] * n
    if len(attrs) != n:
        raise AssertionError(f"expected {n} attrs, one for each part, got {len(attrs)}")
    return attrs


class _Block(Layer):
    """Attentions and then a feed-forward part, each with dropout, a residual and a norm."""

    _attentions: tuple[str, ...]
    self_attn: MultiHeadAttention
    norm1: LayerNorm
    norm2: LayerNorm
    dropout1: Dropout
    dropout2: Dropout

    def __init__(
        self,
        d_model: int,
        nhead: int,
        dim_feedforward: int,
        dropout: float = 0.1,
        activation: str = "relu",
        attn_dropout: float | None = None,
        act_dropout: float | None = None,
        normalize_before: bool = False,
        weight_attr: Attrs = None,
        bias_attr: Attrs = None,
        layer_norm_eps: float = 1e-05,
    ) -> None:
        config = dict(locals())
        del config["self"], config["__class__"]
        super().__init__()
        if dim_feedforward <= 0:
            raise ValueError(f"dim_feedforward must be positive, got {dim_feedforward}")
        if not (isinstance(activation, str) and hasattr(F, activation)):
            raise ValueError(f"activation must name one of nn.functional, got {quote(activation)}")
        self._config = config  # A stack builds its other layers from this.
        self.normalize_before = normalize_before
        self.activation = getattr(F, activation)
        parts = len(self._attentions) + 1
        attrs = list(
            zip(
                _convert_param_attr_to_list(weight_attr, parts),
                _convert_param_attr_to_list(bias_attr, parts),
                strict=True,
            )
        )
        rate = dropout if attn_dropout is None else attn_dropout
        for name, (weight, bias) in zip(self._attentions, attrs, strict=False):
            attention = MultiHeadAttention(d_model, nhead, rate, weight_attr=weight, bias_attr=bias)
            setattr(self, name, attention)
        self.linear1 = Linear(d_model, dim_feedforward, *attrs[-1])
        self.dropout = Dropout(dropout if act_dropout is None else act_dropout)
        self.linear2 = Linear(dim_feedforward, d_model, *attrs[-1])
        for part in range(1, parts + 1):
            setattr(self, f"norm{part}", LayerNorm(d_model, layer_norm_eps))
        for part in range(1, parts + 1):
            setattr(self, f"dropout{part}", Dropout(dropout))

    def _attend(
        self,
        attention: Layer,
        norm: Layer,
        dropout: Layer,
        x: Tensor,
        memory: Tensor | None,
        mask: Tensor | None,
        cache: Any,
    ) -> tuple[Tensor, Any]:
        query = norm(x) if self.normalize_before else x
        source = query if memory is None else memory
        if cache is None:
            update = attention(query, source, source, mask)
        else:
            update, cache = attention(query, source, source, mask, cache)
        x = x + dropout(update)
        return (x if self.normalize_before else norm(x)), cache

    def _feed_forward(self, norm: Layer, dropout: Layer, x: Tensor) -> Tensor:
        hidden = self.activation(self.linear1(norm(x) if self.normalize_before else x))
        x = x + dropout(self.linear2(self.dropout(hidden)))
        return x if self.normalize_before else norm(x)


class TransformerEncoderLayer(_Block):
    """Self-attention, then a feed-forward part. Norms follow them, unless ``normalize_before``.

    ``attn_dropout`` and ``act_dropout`` default to ``dropout``. An attr may be a list of two, for
    the two parts.
    """

    _attentions = ("self_attn",)

    def forward(self, src: Tensor, src_mask: Tensor | None = None, cache: Any = None) -> Any:
        """Returns the result, and with a ``cache`` also the next one."""
        x, cache = self._attend(
            self.self_attn, self.norm1, self.dropout1, src, None, src_mask, cache
        )
        x = self._feed_forward(self.norm2, self.dropout2, x)
        return x if cache is None else (x, cache)

    def gen_cache(self, src: Tensor) -> Any:
        """An empty cache for a batch like ``src``."""
        return self.self_attn.gen_cache(src, type=self.self_attn.Cache)


class TransformerDecoderLayer(_Block):
    """Like ``TransformerEncoderLayer``, with attention to a memory as the second of three parts."""

    _attentions = ("self_attn", "cross_attn")
    cross_attn: MultiHeadAttention
    norm3: LayerNorm
    dropout3: Dropout

    def forward(
        self,
        tgt: Tensor,
        memory: Tensor,
        tgt_mask: Tensor | None = None,
        memory_mask: Tensor | None = None,
        cache: Any = None,
    ) -> Any:
        """Returns the result, and with a ``cache`` also the next one."""
        own, fixed = (None, None) if cache is None else cache
        x, own = self._attend(self.self_attn, self.norm1, self.dropout1, tgt, None, tgt_mask, own)
        x, fixed = self._attend(
            self.cross_attn, self.norm2, self.dropout2, x, memory, memory_mask, fixed
        )
        x = self._feed_forward(self.norm3, self.dropout3, x)
        return x if cache is None else (x, (own, fixed))

    def gen_cache(self, memory: Tensor) -> Any:
        """An empty cache for self-attention, and the static one of ``memory``."""
        return (
            self.self_attn.gen_cache(memory, type=self.self_attn.Cache),
            self.cross_attn.gen_cache(memory, memory, type=self.cross_attn.StaticCache),
        )


class _Stack(Layer):
    def __init__(self, first: Any, num_layers: int, norm: Layer | None) -> None:
        super().__init__()
        self.layers = LayerList(
            [type(first)(**first._config) if depth else first for depth in range(num_layers)]
        )
        self.num_layers = num_layers
        self.norm = norm

    def _run(self, x: Tensor, cache: Any, *args: Any, **masks: Tensor | None) -> Any:
        caches = []
        for depth, layer in enumerate(self.layers):
            if cache is None:
                x = layer(x, *args, **masks)
            else:
                x, next_cache = layer(x, *args, **masks, cache=cache[depth])
                caches.append(next_cache)
        if self.norm is not None:
            x = self.norm(x)
        return x if cache is None else (x, caches)


class TransformerEncoder(_Stack):
    """``encoder_layer``, then new layers with its arguments up to ``num_layers``, then ``norm``."""

    def __init__(self, encoder_layer: Layer, num_layers: int, norm: Layer | None = None) -> None:
        super().__init__(encoder_layer, num_layers, norm)

    def forward(self, src: Tensor, src_mask: Tensor | None = None, cache: Any = None) -> Any:
        """Returns the result, and with a ``cache`` also the next one."""
        return self._run(src, cache, src_mask=src_mask)

    def gen_cache(self, src: Tensor) -> list[Any]:
        """Each layer's cache."""
        return [layer.gen_cache(src) for layer in self.layers]


class TransformerDecoder(_Stack):
    """``decoder_layer``, then new layers with its arguments up to ``num_layers``, then ``norm``."""

    def __init__(self, decoder_layer: Layer, num_layers: int, norm: Layer | None = None) -> None:
        super().__init__(decoder_layer, num_layers, norm)

    def forward(
        self,
        tgt: Tensor,
        memory: Tensor,
        tgt_mask: Tensor | None = None,
        memory_mask: Tensor | None = None,
        cache: Any = None,
    ) -> Any:
        """Returns the result, and with a ``cache`` also the next one."""
        return self._run(tgt, cache, memory, tgt_mask=tgt_mask, memory_mask=memory_mask)

    def gen_cache(self, memory: Tensor, do_zip: bool = False) -> list[Any]:
        """Each layer's pair of caches; or with ``do_zip``, all first ones and all second ones."""
        caches = [layer.gen_cache(memory) for layer in self.layers]
        return list(zip(*caches, strict=True)) if do_zip else caches


def _spread(attr: Any) -> tuple[Attrs, Attrs]:
    """An encoder layer's attrs and a decoder layer's."""
    if not isinstance(attr, list | tuple):
        return attr, attr
    if not 1 <= len(attr) <= 3:
        raise ValueError(f"Transformer: a list of attrs must hold 1 to 3, got {len(attr)}")
    return [attr[0], attr[-1]], [attr[0], attr[1 if len(attr) == 3 else 0], attr[-1]]


class Transformer(Layer):
    """An encoder and a decoder, each with a final norm.

    In a list of attrs, the first is for attention and the last for the feed-forward parts. The
    middle one of three is for attention to the memory.
    """

    def __init__(
        self,
        d_model: int = 512,
        nhead: int = 8,
        num_encoder_layers: int = 6,
        num_decoder_layers: int = 6,
        dim_feedforward: int = 2048,
        dropout: float = 0.1,
        activation: str = "relu",
        attn_dropout: float | None = None,
        act_dropout: float | None = None,
        normalize_before: bool = False,
        weight_attr: Attrs = None,
        bias_attr: Attrs = None,
        custom_encoder: Layer | None = None,
        custom_decoder: Layer | None = None,
    ) -> None:
        super().__init__()
        sizes = d_model, nhead, dim_feedforward
        options = *sizes, dropout, activation, attn_dropout, act_dropout, normalize_before
        weights, biases = _spread(weight_attr), _spread(bias_attr)
        if custom_encoder is None:
            first: Layer = TransformerEncoderLayer(*options, weights[0], biases[0])
            custom_encoder = TransformerEncoder(first, num_encoder_layers, LayerNorm(d_model))
        if custom_decoder is None:
            first = TransformerDecoderLayer(*options, weights[1], biases[1])
            custom_decoder = TransformerDecoder(first, num_decoder_layers, LayerNorm(d_model))
        self.encoder = custom_encoder
        self.decoder = custom_decoder
        self.d_model = d_model
        self.nhead = nhead

    def forward(
        self,
        src: Tensor,
        tgt: Tensor,
        src_mask: Tensor | None = None,
        tgt_mask: Tensor | None = None,
        memory_mask: Tensor | None = None,
    ) -> Any:
        """Decodes ``tgt`` with the encoded ``src`` as its memory."""
        memory = self.encoder(src, src_mask=src_mask)
        return self.decoder(tgt, memory, tgt_mask=tgt_mask, memory_mask=memory_mask)

    def generate_square_subsequent_mask(self, length: int | Tensor) -> Tensor:
        """A mask that hides later steps: ``-inf`` above the diagonal, and zero elsewhere."""
        return _C.triu(_C.full([length, length], -math.inf), 1)
