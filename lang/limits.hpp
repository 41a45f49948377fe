// Limits on the structure of a program. They bound the stack depth of any traversal of its syntax tree.
#pragma once

namespace conjux::syntax {

inline constexpr int kMaxNesting = 200;           // nested brackets and `if`s
inline constexpr int kMaxExpressionDepth = 5000;  // as written; a sum of n terms has depth n
inline constexpr int kMaxLoopDepth = 32;          // nested loops
inline constexpr int kMaxImportDepth = 32;        // length of an import chain
inline constexpr int kMaxParameters = 200;        // of a function or a distribution

}  // namespace conjux::syntax
