#include "ops/promote.h"

#include "ops/schema.h"

enum {
    ARITHMETIC = OM_BROADCASTS | OM_CAST_FOR,
    RING = ARITHMETIC | OM_KEEPS_WHOLE | OM_WRAPS,
    EXTREME = ARITHMETIC | OM_SELECTS | OM_KEEPS_WHOLE,
    COMPARISON = ARITHMETIC | OM_SELECTS | OM_COMPARES,
    SUM = OM_ACCUMULATES | OM_KEEPS_WHOLE | OM_WRAPS | OM_CAST_FOR,
    MATH = OM_FLOAT_MATH | OM_CAST_FOR,
};

static const uint16_t TRAITS[OM_OP_COUNT] = {
    [OM_OP_Add] = RING,
    [OM_OP_Sub] = RING,
    [OM_OP_Mul] = RING,
    [OM_OP_Sum] = RING,
    [OM_OP_Div] = ARITHMETIC,
    [OM_OP_Pow] = ARITHMETIC,
    [OM_OP_Mod] = ARITHMETIC | OM_KEEPS_WHOLE,
    [OM_OP_Mean] = OM_BROADCASTS,
    [OM_OP_BitwiseAnd] = OM_BROADCASTS | OM_WRAPS,
    [OM_OP_BitwiseOr] = OM_BROADCASTS | OM_WRAPS,
    [OM_OP_BitwiseXor] = OM_BROADCASTS | OM_WRAPS,
    [OM_OP_BitwiseNot] = OM_BROADCASTS | OM_WRAPS,
    [OM_OP_Min] = EXTREME,
    [OM_OP_Max] = EXTREME,
    [OM_OP_Clip] = EXTREME,
    [OM_OP_Equal] = COMPARISON | OM_WRAPS,
    [OM_OP_Less] = COMPARISON,
    [OM_OP_LessOrEqual] = COMPARISON,
    [OM_OP_Greater] = COMPARISON,
    [OM_OP_GreaterOrEqual] = COMPARISON,
    [OM_OP_Neg] = OM_KEEPS_WHOLE | OM_WRAPS,
    [OM_OP_Abs] = OM_KEEPS_WHOLE | OM_SELECTS,
    [OM_OP_Relu] = OM_KEEPS_WHOLE | OM_SELECTS,
    [OM_OP_Sign] = OM_KEEPS_WHOLE | OM_SELECTS,
    [OM_OP_ReduceMax] = OM_KEEPS_WHOLE | OM_SELECTS,
    [OM_OP_ReduceMin] = OM_KEEPS_WHOLE | OM_SELECTS,
    [OM_OP_ArgMax] = OM_SELECTS,
    [OM_OP_ArgMin] = OM_SELECTS,
    [OM_OP_TopK] = OM_SELECTS,
    [OM_OP_Unique] = OM_SELECTS,
    [OM_OP_NonZero] = OM_SELECTS,
    [OM_OP_MaxPool] = OM_SELECTS,
    [OM_OP_GlobalMaxPool] = OM_SELECTS,
    [OM_OP_OneHot] = OM_SELECTS,
    [OM_OP_IsNaN] = OM_SELECTS,
    [OM_OP_IsInf] = OM_SELECTS,
    [OM_OP_EyeLike] = OM_SELECTS,
    [OM_OP_Hardmax] = OM_SELECTS,
    [OM_OP_Floor] = OM_ROUNDS | OM_SELECTS,
    [OM_OP_Ceil] = OM_ROUNDS | OM_SELECTS,
    [OM_OP_Round] = OM_ROUNDS | OM_SELECTS,
    [OM_OP_CumSum] = SUM,
    [OM_OP_CumProd] = SUM,
    [OM_OP_ReduceSum] = SUM,
    [OM_OP_ReduceProd] = SUM,
    [OM_OP_Sqrt] = MATH,
    [OM_OP_Reciprocal] = MATH,
    [OM_OP_Exp] = MATH,
    [OM_OP_Log] = MATH,
    [OM_OP_Sin] = MATH,
    [OM_OP_Cos] = MATH,
    [OM_OP_Tan] = MATH,
    [OM_OP_Asin] = MATH,
    [OM_OP_Acos] = MATH,
    [OM_OP_Atan] = MATH,
    [OM_OP_Sinh] = MATH,
    [OM_OP_Cosh] = MATH,
    [OM_OP_Tanh] = MATH,
    [OM_OP_Asinh] = MATH,
    [OM_OP_Acosh] = MATH,
    [OM_OP_Atanh] = MATH,
    [OM_OP_Erf] = MATH,
    [OM_OP_Sigmoid] = MATH,
    [OM_OP_Softmax] = OM_FLOAT_MATH,
    [OM_OP_LogSoftmax] = OM_FLOAT_MATH,
    [OM_OP_Softplus] = OM_FLOAT_MATH,
    [OM_OP_Softsign] = OM_FLOAT_MATH,
    [OM_OP_HardSigmoid] = OM_FLOAT_MATH,
    [OM_OP_HardSwish] = OM_FLOAT_MATH,
    [OM_OP_Elu] = OM_FLOAT_MATH,
    [OM_OP_Selu] = OM_FLOAT_MATH,
    [OM_OP_Celu] = OM_FLOAT_MATH,
    [OM_OP_Gelu] = OM_FLOAT_MATH,
    [OM_OP_Mish] = OM_FLOAT_MATH,
    [OM_OP_LeakyRelu] = OM_FLOAT_MATH,
    [OM_OP_ReduceLogSum] = OM_FLOAT_MATH,
    [OM_OP_ReduceLogSumExp] = OM_FLOAT_MATH,
    [OM_OP_ReduceL2] = OM_FLOAT_MATH,
    [OM_OP_LpNormalization] = OM_FLOAT_MATH,
    [OM_OP_Where] = OM_MOVES | OM_BROADCASTS | OM_CAST_FOR,
    [OM_OP_Concat] = OM_MOVES | OM_CAST_FOR,
    [OM_OP_Pad] = OM_MOVES | OM_ASSIGNS,
    [OM_OP_Scatter] = OM_ASSIGNS,
    [OM_OP_ScatterElements] = OM_ASSIGNS,
    [OM_OP_ScatterND] = OM_ASSIGNS,
    [OM_OP_Identity] = OM_MOVES,
    [OM_OP_Reshape] = OM_MOVES,
    [OM_OP_Flatten] = OM_MOVES,
    [OM_OP_Squeeze] = OM_MOVES,
    [OM_OP_Unsqueeze] = OM_MOVES,
    [OM_OP_Transpose] = OM_MOVES,
    [OM_OP_Expand] = OM_MOVES,
    [OM_OP_Tile] = OM_MOVES,
    [OM_OP_Slice] = OM_MOVES,
    [OM_OP_Split] = OM_MOVES,
    [OM_OP_Gather] = OM_MOVES,
    [OM_OP_GatherElements] = OM_MOVES,
    [OM_OP_GatherND] = OM_MOVES,
    [OM_OP_Compress] = OM_MOVES,
    [OM_OP_Trilu] = OM_MOVES,
    [OM_OP_DepthToSpace] = OM_MOVES,
    [OM_OP_SpaceToDepth] = OM_MOVES,
    [OM_OP_ReverseSequence] = OM_MOVES,
    [OM_OP_SequenceConstruct] = OM_MOVES,
    [OM_OP_SequenceInsert] = OM_MOVES,
    [OM_OP_SequenceErase] = OM_MOVES,
    [OM_OP_SequenceAt] = OM_MOVES,
    [OM_OP_SplitToSequence] = OM_MOVES,
    [OM_OP_ConcatFromSequence] = OM_MOVES,
    [OM_OP_Optional] = OM_MOVES,
    [OM_OP_OptionalGetElement] = OM_MOVES,
    [OM_OP_Einsum] = OM_WRAPS,
    [OM_OP_MatMul] = OM_ONE_TYPE | OM_WRAPS,
    [OM_OP_Gemm] = OM_ONE_TYPE | OM_WRAPS,
    [OM_OP_Conv] = OM_ONE_TYPE,
    [OM_OP_ConvTranspose] = OM_ONE_TYPE,
    [OM_OP_PRelu] = OM_ONE_TYPE,
    [OM_OP_LSTM] = OM_ONE_TYPE,
    [OM_OP_GRU] = OM_ONE_TYPE,
    [OM_OP_RNN] = OM_ONE_TYPE,
    [OM_OP_LayerNormalization] = OM_ONE_TYPE,
    [OM_OP_InstanceNormalization] = OM_ONE_TYPE,
    [OM_OP_GroupNormalization] = OM_ONE_TYPE,
    [OM_OP_BatchNormalization] = OM_ONE_TYPE,
    [OM_OP_Attention] = OM_ONE_TYPE,
};

bool om_node_is(const om_node *node, unsigned traits) {
    return node && (TRAITS[node->op] & traits) != 0;
}

om_elem om_promote(om_elem a, om_elem b) {
    static const om_elem WIDER[] = {OM_INT16, OM_INT32, OM_INT64, OM_FLOAT, OM_DOUBLE};
    om_kind a_kind = om_type_kind(a), b_kind = om_type_kind(b);
    if (a == b)
        return a;
    if (a_kind == OM_KIND_OTHER || b_kind == OM_KIND_OTHER)
        return OM_UNKNOWN;
    if (a_kind != b_kind)
        return a_kind > b_kind ? a : b;
    if (om_elem_holds(a, b) || om_elem_holds(b, a))
        return om_elem_holds(a, b) ? a : b;
    for (size_t i = 0; i < OM_COUNT(WIDER); i++)
        if (om_type_kind(WIDER[i]) == a_kind && om_elem_holds(WIDER[i], a) &&
            om_elem_holds(WIDER[i], b))
            return WIDER[i];
    return OM_INT64; // uint64 with a signed type
}

void om_promotion_add(om_promotion *promotion, om_elem elem, om_strength strength) {
    om_elem *widest = &promotion->widest[strength];
    *widest = *widest ? om_promote(*widest, elem) : elem;
    promotion->impossible |= *widest == OM_UNKNOWN;
}

om_elem om_promotion_result(const om_promotion *promotion, bool python_numbers) {
    om_elem result = OM_UNKNOWN;
    for (int strength = OM_TENSOR; strength >= OM_NUMBER; strength--) {
        om_elem elem = promotion->widest[strength];
        if (!elem)
            continue;
        if (promotion->impossible || (result && !om_promote(result, elem)))
            return OM_UNKNOWN;
        if (result && om_type_kind(elem) <= om_type_kind(result))
            continue;
        result = elem;
        if (strength == OM_NUMBER && python_numbers && om_type_kind(elem) > OM_KIND_BOOL)
            result = om_type_kind(elem) == OM_KIND_INTEGER ? OM_INT64 : OM_FLOAT;
    }
    return result;
}
