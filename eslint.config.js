import js from '@eslint/js';
import { defineConfig, globalIgnores } from 'eslint/config';
import globals from 'globals';

export default defineConfig(
  globalIgnores(['build*/', '.cache/']),
  js.configs.recommended,
  { rules: { eqeqeq: 'error', 'no-var': 'error', 'prefer-const': 'error' } },
  // Embed.cmake concatenates these into one classic script, so they share names through `global` and `exported` comments.
  { files: ['runtime/report/page/*.js'], languageOptions: { sourceType: 'script', globals: globals.browser } },
);
