"""Fails when the parts of Taichi that `taichi_internals` relies on have changed. Read them, then renew the hashes."""

import hashlib
import inspect

import pytest
import taichi as ti
from taichi.lang import expr, impl, kernel_impl
from taichi.lang.ast import ast_transformer, ast_transformer_utils

RELIED_ON = {
    impl.expr_init: "6a0880d7",
    impl.expr_init_func: "e41cc373",
    impl.subscript: "84c7d2b9",
    impl.static: "38b22bfc",
    impl.get_runtime: "b27b88cb",
    impl.call_internal: "8af5f565",
    kernel_impl.transform_tree: "e8882039",
    impl.current_cfg: "163ca9c0",
    expr.Expr.__init__: "328bed25",
    kernel_impl.func: "38cfc155",
    ast_transformer.ASTTransformer.build_assign_basic: "992a1922",
    ast_transformer.ASTTransformer.build_AugAssign: "9e4fca62",
    ast_transformer.ASTTransformer.warn_if_is_external_func: "ba536345",
    ast_transformer_utils.ASTTransformerContext.__init__: "6159ff05",
}


def digest(function):
    return hashlib.sha256(inspect.getsource(function).encode()).hexdigest()[:8]


def test_the_version():
    """Its compiled part has no source to compare."""
    assert ti.__version__ == (1, 7, 4)


@pytest.mark.parametrize("function", RELIED_ON, ids=lambda function: function.__qualname__)
def test_the_source(function):
    assert digest(function) == RELIED_ON[function]
