// React and CodeMirror 6 have no build for a script tag, so this is bundled into one.
import { basicSetup, EditorView } from "codemirror6";
import Tree from "rc-tree";
import * as React from "react";
import { createRoot } from "react-dom/client";
import Select from "react-select";
import AsyncSelect from "react-select/async";

Object.assign(window, { React, createRoot, Select, AsyncSelect, Tree, EditorView, basicSetup });
